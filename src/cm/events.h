#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/stop.h"
#include "cm/call_interrupter.h"
#include "cm/handles.h"

namespace rdmascope::cm {

/// A copy of an event that has been acknowledged already.
struct Event {
  uint64_t stamp = 0;
  rdma_cm_event_type type{};
  int status = 0;
  rdma_cm_id* id = nullptr;
  /// `conn` or `ud`, by the port space. Its pointer to private data is null.
  decltype(rdma_cm_event::param) param{};
  uint8_t private_size = 0;
  std::array<char, 256> private_bytes;

  /// The transport pads it with zeros.
  std::string_view private_data() const { return {private_bytes.data(), private_size}; }
  void drop_private_bytes(uint8_t count) {
    count = std::min(count, private_size);
    private_size -= count;
    std::memmove(private_bytes.data(), private_bytes.data() + count, private_size);
  }
  /// None for a listener's.
  std::optional<size_t> slot() const {
    if (id->context == nullptr) return {};
    return reinterpret_cast<size_t>(id->context) - 1;
  }
};

/// How long to wait for an event. Nothing means "a short while": the cheapest wait, which ends by
/// itself within 200 ms, so that the caller can look at its deadlines.
using MaxWait = std::optional<Duration>;

/// An event channel, used by one thread at a time.
class EventReader {
 public:
  explicit EventReader(const Stop& stop) : stop_(stop) {}

  rdma_event_channel& channel() const { return *channel_; }
  /// False if none came. Throws if the device is removed or its address changes.
  bool next(MaxWait max_wait, Event& event);
  /// Moves `anchor` and the `id` of each connection to a new channel.
  void migrate(rdma_cm_id& anchor, const auto& connections) {
    old_channel_ = std::exchange(channel_, create_event_channel());
    is_blocking_ = true;
    const auto move = [&](rdma_cm_id& id) {
      verbs::require(rdma_migrate_id(&id, channel_.get()), "move an id to a new event channel",
                     "rdma_migrate_id");
    };
    move(anchor);
    for (const auto& connection : connections) {
      if (connection.id) move(*connection.id);
    }
    old_channel_.reset();
  }

 private:
  bool take(bool blocking, Event& event);

  const Stop& stop_;
  EventChannel channel_ = create_event_channel();
  EventChannel old_channel_;  // stays open for ids that could not leave it
  bool is_blocking_ = true;
  CallInterrupter interrupter_;
};

}  // namespace rdmascope::cm
