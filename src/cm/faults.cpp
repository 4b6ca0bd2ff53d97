#include "cm/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/units.h"

namespace rdmascope::cm {
namespace {

constexpr const char* kPacketsLost =
    "RoCE packets do not arrive, or the peer's device is down or stopped";
constexpr const char* kFindTheLoss =
    "let UDP port 4791 through on both hosts and between them, and check the link; rdmascope "
    "doctor PEER finds where packets stop";

Fault meaning_of_rejection(int reason) {
  Fault fault{.message = "the connection was rejected"};
  if (reason == 8 || reason == -ECONNREFUSED) {
    fault.error_number = ECONNREFUSED;  // 8 is an unknown service; iWARP gives the errno
    fault.cause = "nothing listens on that RDMA address and port";
    fault.remedy = "see that the server still runs, on that port";
  } else if (reason == 10) {
    fault.cause = "a stale connection: another one has the same QP number";
    fault.remedy = "use real QPs, or give each process on the device its own made-up numbers";
  } else if (reason == 28) {
    fault.cause = "the application at the other end refused it, or dropped it half made";
    fault.remedy = "read that end's error; it may have reached a limit";
  } else {
    fault.cause = fmt::format("the peer's connection manager gave reject reason {}", reason);
    fault.remedy =
        "check that both ends agree on MTU, partition and RoCE version: rdmascope doctor PEER";
  }
  return fault;
}

Fault meaning_of(rdma_cm_event_type event, int status) {
  switch (event) {
    case RDMA_CM_EVENT_REJECTED: return meaning_of_rejection(status);
    case RDMA_CM_EVENT_ADDR_ERROR: return {.message = "could not resolve the peer's address"};
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return {.message = "could not resolve the route",
              .cause = "the fabric gave no path to the peer",
              .remedy = "on InfiniBand check the subnet manager, and raise --resolve-timeout"};
    case RDMA_CM_EVENT_UNREACHABLE:
      return {.message = "the connection failed", .cause = kPacketsLost, .remedy = kFindTheLoss};
    case RDMA_CM_EVENT_DISCONNECTED:
      if (status == -ETIMEDOUT) {  // the kernel gave up on this end's request
        return {
            .message = "a disconnect got no answer", .cause = kPacketsLost, .remedy = kFindTheLoss};
      }
      return {.message = "the peer dropped the connection",
              .cause = "its process ended or gave up",
              .remedy = "read the peer's output"};
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return {.message = "the device was removed",
              .cause = "its driver was unloaded, its link deleted, or the adapter reset",
              .remedy = "read dmesg, see rdma link show, and run again"};
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return {.message = "the address moved to another port",
              .cause = "a bond failed over, or the interface's hardware address changed",
              .remedy = "run again once the link is steady"};
    default: return {.message = "the connection failed"};
  }
}

}  // namespace

Fault fault_of(rdma_cm_event_type event, int status) {
  Fault fault = meaning_of(event, status);
  fault.call = "rdma_get_cm_event";
  fault.status = rdma_event_str(event);
  if (status < 0) {
    fault.error_number = -status;
    fault.status += ", " + std::generic_category().message(-status);
  } else if (status > 0) {
    fault.status += fmt::format(", status {}", status);
  }
  return fault;
}

Fault silence_fault(Step step, Duration timeout, bool is_rdma) {
  Fault fault{
      .message = fmt::format("{} got no answer within {}", name_of(step), format_duration(timeout)),
      .call = is_rdma ? "rdma_get_cm_event" : "epoll_wait",
      .status = "timed out",
      .error_number = ETIMEDOUT,
      .step = std::string(name_of(step))};
  if (!is_rdma) {
    fault.cause = "TCP packets to the benchmark's port are dropped, or the peer is stopped";
    fault.remedy = "let the server's ephemeral TCP ports through the firewall";
  } else if (step != Step::resolve_addr && step != Step::resolve_route) {
    fault.cause = kPacketsLost;
    fault.remedy = kFindTheLoss;
  }
  return fault;
}

void drop_effects_of_removal(std::vector<Fault>& errors) {
  const auto reports = [](rdma_cm_event_type event) {
    return [event](const Fault& fault) { return fault.status.starts_with(rdma_event_str(event)); };
  };
  if (std::ranges::any_of(errors, reports(RDMA_CM_EVENT_DEVICE_REMOVAL)))
    std::erase_if(errors, reports(RDMA_CM_EVENT_DISCONNECTED));
}

}  // namespace rdmascope::cm
