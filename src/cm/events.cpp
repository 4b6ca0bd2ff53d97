#include "cm/events.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <system_error>

#include "base/clock.h"
#include "base/units.h"
#include "diagnosis/root_cause.h"

namespace rdmascope::cm {
namespace {

Fault meaning_of_rejection(int reason) {
  Fault fault{.message = "the connection was rejected", .symptom = Symptom::connection_ended};
  if (reason == 8 || reason == -ECONNREFUSED) {
    fault.error_number = ECONNREFUSED;  // 8 is an unknown service; iWARP gives the errno
    fault.cause = "nothing listens on that RDMA address and port";
    fault.remedy = "see that the server still runs, on that port";
  } else if (reason < 0) {  // iWARP's is an errno
    fault.cause = "the application at the other end refused it, or its listen backlog was full";
    fault.remedy = "read that end's error; if it has none, raise --backlog or lower --window";
  } else if (reason == 10) {
    fault.cause = "a stale connection: another one has the same QP number";
    fault.remedy = "use real QPs, or give each process on the device its own made-up numbers";
  } else if (reason == 28) {
    fault.cause = "the application at the other end refused it, or dropped it half made";
    fault.remedy = "read that end's error; it may have reached a limit";
  } else {
    fault.cause = fmt::format("the peer's connection manager gave reject reason {}", reason);
    fault.remedy = "rdmascope doctor PEER checks that the two ports fit each other";
  }
  return fault;
}

Fault meaning_of(rdma_cm_event_type event, int status) {
  switch (event) {
    case RDMA_CM_EVENT_REJECTED: return meaning_of_rejection(status);
    case RDMA_CM_EVENT_ADDR_ERROR: return {.message = "could not resolve the peer's address"};
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return {.message = "could not resolve the route",
              .cause = "the fabric gave no path to the peer within --resolve-timeout",
              .remedy = "rdmascope doctor PEER finds where it stops",
              .symptom = Symptom::unresolved};
    case RDMA_CM_EVENT_UNREACHABLE:
      return {.message = "the connection failed", .symptom = Symptom::no_answer};
    case RDMA_CM_EVENT_DISCONNECTED:
      if (status == -ETIMEDOUT) {  // the kernel gave up on this end's request
        return {.message = "a disconnect got no answer", .symptom = Symptom::no_answer};
      }
      return {.message = "the peer dropped the connection",
              .cause = "its process ended or gave up",
              .remedy = "read the peer's output",
              .symptom = Symptom::connection_ended};
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return diagnosis::removal_fault("it");
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return {.message = "the address moved to another port",
              .cause = "a bond failed over, or the interface's hardware address changed",
              .remedy = "run again once the link is steady"};
    default: return {.message = "the connection failed"};
  }
}

}  // namespace

bool EventReader::next(MaxWait max_wait, Event& event) {
  if (!max_wait) return take(true, event);
  if (take(false, event)) return true;
  return *max_wait > 0ns && stop_.wait_for(channel_->fd, Deadline::after(*max_wait)) &&
         take(false, event);
}

bool EventReader::take(bool blocking, Event& event) {
  if (blocking != is_blocking_) {
    verbs::require(fcntl(channel_->fd, F_SETFL, blocking ? 0 : O_NONBLOCK),
                   "set up the event channel", "fcntl");
    is_blocking_ = blocking;
  }
  rdma_cm_event* original = nullptr;
  if (blocking) interrupter_.enter();
  const int outcome = rdma_get_cm_event(channel_.get(), &original);
  event.stamp = Clock::now();
  interrupter_.leave();
  if (outcome != 0) {
    if (errno == EAGAIN || errno == EINTR) return false;
    throw call_error("could not get a CM event", "rdma_get_cm_event");
  }
  event.type = original->event;
  event.status = original->status;
  event.id = original->id;
  event.param = original->param;
  // `conn` and `ud` both start with the private data.
  const void* private_data = std::exchange(event.param.conn.private_data, nullptr);
  event.private_size = private_data == nullptr ? 0 : event.param.conn.private_data_len;
  if (private_data != nullptr)
    std::memcpy(event.private_bytes.data(), private_data, event.private_size);
  rdma_ack_cm_event(original);
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL || event.type == RDMA_CM_EVENT_ADDR_CHANGE) {
    throw Error(fault_of(event.type, event.status));
  }
  return true;
}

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
    fault.symptom = Symptom::no_answer;
  }
  return fault;
}

}  // namespace rdmascope::cm
