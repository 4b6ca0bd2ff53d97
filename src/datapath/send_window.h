#pragma once

#include <algorithm>
#include <cstdint>

namespace rdmascope::datapath {

/// Counts one send queue's slots as hardware does: a slot is free only once a signalled request at
/// or after it has been polled. It signals every Nth request, and the last.
class SendWindow {
 public:
  static constexpr uint64_t kEndless = UINT64_MAX;

  /// `signal_every` is at most `depth`.
  SendWindow(uint32_t depth, uint32_t signal_every)
      : room_(depth), depth_(depth), every_(signal_every) {}

  void begin(uint64_t messages) { remaining_ = messages; }
  /// Leaves at most `last` to send, but one if those before it would never complete without.
  void cut_short(uint64_t last = 0) {
    remaining_ = std::max<uint64_t>(std::min(last, remaining_), unsignalled_ > 0 ? 1 : 0);
  }

  uint64_t remaining() const { return remaining_; }
  uint32_t room() const { return room_; }
  uint32_t in_flight() const { return depth_ - room_; }
  bool awaits_completion() const { return depth_ - room_ > unsignalled_; }
  bool is_done() const { return remaining_ == 0 && room_ == depth_; }

  /// How many to post now: a whole batch, unless fewer remain or no completion would make room.
  uint32_t next_batch(uint32_t batch) const {
    const auto wanted = static_cast<uint32_t>(std::min<uint64_t>(batch, remaining_));
    if (wanted <= room_) return wanted;
    return awaits_completion() ? 0 : room_;
  }
  /// How many requests come before the next signalled one. Some must remain.
  uint32_t before_signal() const {
    return static_cast<uint32_t>(std::min<uint64_t>(every_ - unsignalled_, remaining_)) - 1;
  }

  /// At most before_signal().
  void post_unsignalled(uint32_t requests) {
    room_ -= requests;
    remaining_ -= requests;
    unsignalled_ += requests;
  }
  /// Posts requests of which the last is signalled, and gives the slots that it will free.
  uint32_t post_through_signal(uint32_t requests) {
    room_ -= requests;
    remaining_ -= requests;
    const uint32_t freed = unsignalled_ + requests;
    unsignalled_ = 0;
    return freed;
  }
  /// Any number, of which every Nth is signalled. The last message is not among them.
  void post_steadily(uint32_t requests) {
    post_unsignalled(requests);
    unsignalled_ %= every_;
  }
  void complete(uint32_t freed) { room_ += freed; }

 private:
  uint64_t remaining_ = 0;
  uint32_t room_;
  uint32_t unsignalled_ = 0;
  uint32_t depth_;
  uint32_t every_;
};

}  // namespace rdmascope::datapath
