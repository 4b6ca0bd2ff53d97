#include "cm/events.h"

#include <fcntl.h>

#include <cstring>

#include "base/clock.h"
#include "cm/faults.h"

namespace rdmascope::cm {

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

}  // namespace rdmascope::cm
