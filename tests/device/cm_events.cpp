#include "cm_events.h"

#include <fcntl.h>
#include <poll.h>

#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "infiniband_cm.h"
#include "journal.h"
#include "ledger.h"

namespace rdmascope::test_device {
namespace {

struct KnownId {
  rdma_event_channel* channel;
  uint64_t serial;
};

struct HeldEvent {
  const rdma_cm_id* counted_against;
  std::thread::id holder;
  bool injected;
};

struct CmState {
  std::mutex mutex;
  uint64_t next_serial = 0;
  std::unordered_map<rdma_cm_id*, KnownId> ids;
  std::map<rdma_cm_event*, HeldEvent> held;
};

CmState& cm_state() {
  static CmState& state = *new CmState;
  return state;
}

void hold(rdma_cm_event* event, bool injected) {
  const bool is_request = !injected && event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
  const std::lock_guard lock(cm_state().mutex);
  cm_state().held[event] = {is_request ? event->listen_id : event->id, std::this_thread::get_id(),
                            injected};
}

/// An event for the channel's oldest id; null if it has none.
rdma_cm_event* invent_event(const rdma_event_channel* channel, rdma_cm_event_type type) {
  const std::lock_guard lock(cm_state().mutex);
  rdma_cm_id* oldest = nullptr;
  uint64_t oldest_serial = UINT64_MAX;
  for (const auto& [id, known] : cm_state().ids) {
    if (known.channel != channel || known.serial > oldest_serial) continue;
    oldest = id;
    oldest_serial = known.serial;
  }
  if (oldest == nullptr) return nullptr;
  auto* event = new rdma_cm_event{};
  event->id = oldest;
  event->event = type;
  return event;
}

bool would_find_nothing(const rdma_event_channel* channel) {
  pollfd readable{channel->fd, POLLIN, 0};
  return poll(&readable, 1, 0) == 0 && (fcntl(channel->fd, F_GETFL) & O_NONBLOCK) != 0;
}

}  // namespace

void add_id(rdma_cm_id* id, rdma_event_channel* channel) {
  ledger::add(id, {"cm id", {channel}});
  const std::lock_guard lock(cm_state().mutex);
  cm_state().ids[id] = {channel, cm_state().next_serial++};
}

void remove_id(rdma_cm_id* id) {
  ledger::remove(id);
  const std::lock_guard lock(cm_state().mutex);
  cm_state().ids.erase(id);
}

bool events_are_acknowledged(const char* call, const rdma_cm_id* id) {
  const std::lock_guard lock(cm_state().mutex);
  for (const auto& [event, held] : cm_state().held) {
    if (held.counted_against == id && held.holder == std::this_thread::get_id()) {
      violation(EDEADLK, "%s before %s was acknowledged", call, REAL(rdma_event_str)(event->event));
      return false;
    }
  }
  return true;
}

INTERPOSE int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  // A synchronous id keeps its events inside the library.
  if (Call::in_progress()) return REAL(rdma_get_cm_event)(channel, event);
  // Empty reads are not counted, so that the Nth call is the Nth event in every run.
  if (would_find_nothing(channel)) {
    errno = EAGAIN;
    return -1;
  }
  static Site& site = Site::named("rdma_get_cm_event", "call");
  const Call call(site);
  if (call.fails()) return -1;
  const auto chosen_type = [&] { return static_cast<rdma_cm_event_type>(call.fault()->value); };
  if (asks_for(call.fault(), Action::inject)) {
    if (rdma_cm_event* invented = invent_event(channel, chosen_type())) {
      hold(*event = invented, true);
      return 0;
    }
  }
  if (const int result = REAL(rdma_get_cm_event)(channel, event)) return result;
  infiniband_cm::present(**event);
  hold(*event, false);
  if ((*event)->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    add_id((*event)->id, channel);
  } else if (asks_for(call.fault(), Action::replace)) {
    (*event)->event = chosen_type();
    (*event)->status = -ETIMEDOUT;
  }
  return 0;
}

INTERPOSE int rdma_ack_cm_event(rdma_cm_event* event) {
  if (Call::in_progress()) return REAL(rdma_ack_cm_event)(event);
  std::unique_lock lock(cm_state().mutex);
  const auto held = cm_state().held.extract(event);
  lock.unlock();
  if (held.empty() || !held.mapped().injected) return REAL(rdma_ack_cm_event)(event);
  delete event;
  return 0;
}

}  // namespace rdmascope::test_device
