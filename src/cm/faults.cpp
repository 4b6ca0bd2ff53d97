#include "cm/faults.h"

#include <fmt/format.h>

#include <system_error>

#include "base/units.h"

namespace rdmascope::cm {
namespace {

constexpr const char* kPacketsLost =
    "RoCE packets do not arrive, or the peer's device is down or stopped";
constexpr const char* kFindTheLoss =
    "let UDP port 4791 through on both hosts and between them, and check the link; rdmascope "
    "doctor PEER finds where packets stop";

void explain_rejection(int reason, Fault& fault) {
  fault.message = "the connection was rejected";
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
}

void explain_disconnect(int status, Fault& fault) {
  if (status == -ETIMEDOUT) {  // the kernel gave up on this end's request
    fault.message = "a disconnect got no answer";
    fault.cause = kPacketsLost;
    fault.remedy = kFindTheLoss;
  } else {
    fault.message = "the peer dropped the connection";
    fault.cause = "its process ended or gave up";
    fault.remedy = "read the peer's output";
  }
}

}  // namespace

Fault fault_of(rdma_cm_event_type event, int status) {
  Fault fault{.message = "the connection failed",
              .call = "rdma_get_cm_event",
              .status = rdma_event_str(event)};
  if (status < 0) {
    fault.error_number = -status;
    fault.status += ", " + std::generic_category().message(-status);
  } else if (status > 0) {
    fault.status += fmt::format(", status {}", status);
  }
  switch (event) {
    case RDMA_CM_EVENT_REJECTED: explain_rejection(status, fault); break;
    case RDMA_CM_EVENT_ADDR_ERROR: fault.message = "could not resolve the peer's address"; break;
    case RDMA_CM_EVENT_ROUTE_ERROR:
      fault.message = "could not resolve the route";
      fault.cause = "the fabric gave no path to the peer";
      fault.remedy = "on InfiniBand check the subnet manager, and raise --resolve-timeout";
      break;
    case RDMA_CM_EVENT_UNREACHABLE:
      fault.cause = kPacketsLost;
      fault.remedy = kFindTheLoss;
      break;
    case RDMA_CM_EVENT_DISCONNECTED: explain_disconnect(status, fault); break;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      fault.message = "the device was removed";
      fault.cause = "its driver was unloaded, its link deleted, or the adapter reset";
      fault.remedy = "read dmesg, see rdma link show, and run again";
      break;
    case RDMA_CM_EVENT_ADDR_CHANGE:
      fault.message = "the address moved to another port";
      fault.cause = "a bond failed over, or the interface's hardware address changed";
      fault.remedy = "run again once the link is steady";
      break;
    default: break;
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

}  // namespace rdmascope::cm
