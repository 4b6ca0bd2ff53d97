#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "datapath/completion_queues.h"
#include "datapath/mix.h"
#include "datapath/region.h"
#include "datapath/transport.h"
#include "datapath/walk.h"

// Posting a chain of work requests through ibv_wr_*, in place of ibv_post_send.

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

using PostFunction = decltype(&ibv_post_send);

/// Where one QP's requests go.
struct Destination {
  uint32_t qp_number = 0;
  uint64_t address = 0;
  uint32_t key = 0;
  // Only for a transport that is not connected.
  ibv_ah* ah = nullptr;
  uint32_t qkey = 0;
};

/// One QP's send queue. Its work requests are built once, as a chain of one batch; a shorter post
/// takes the end of that chain.
class Sender {
 public:
  struct Shape {
    uint32_t qp_index = 0;
    Operation operation = Operation::send;
    bool has_immediate = false;
    uint32_t size = 0;
    /// A message of up to this size goes inline.
    uint32_t inline_bytes = 0;
    /// The most pieces that a message is cut into.
    uint32_t ranges = 1;
    uint32_t depth = 1;
    uint32_t batch = 1;
    uint32_t signal_every = 1;
    /// The requests of a batch take this many slots in turn.
    uint32_t slots = 1;
    /// So do requests that are posted singly, by fill_singly().
    bool walks = false;
    /// So do the words of atomics.
    bool spreads_atomics = false;
    /// Each message of a pass takes the next slot.
    bool is_slotted = false;
    /// Each message has its number as its immediate.
    bool is_numbered = false;
    /// It posts through ibv_wr_*, and so must stay where it is.
    bool is_built = false;
    /// In place of the operation and the size. It must outlive the Sender.
    const Mix* mix = nullptr;
    /// In place of the slots, at this end and at the peer.
    Walk own_walk;
    Walk peers_walk;
  };

  Sender(ibv_qp& qp, const Shape& shape, const Slots& own, const Destination& to = {});

  Operation operation() const { return shape_.operation; }

  const Slots& slots() const { return own_; }
  SendWindow& window() { return window_; }
  const SendWindow& window() const { return window_; }
  /// Starts a pass, in which the first message has this number and uses the first slot.
  void begin(uint64_t messages, uint64_t first_number) {
    window_.begin(messages);
    number_ = first_number_ = first_number;
  }
  uint64_t first_number() const { return first_number_; }
  /// For an answer, which bears the number of its question, or to choose the next slot.
  void set_next_number(uint64_t number) { number_ = number; }

  /// Posts whole batches while there is room.
  void fill() {
    if (is_regular_ && window_.remaining() >= uint64_t{window_.room()} + batch_) {
      const uint32_t posts = window_.room() / batch_;
      window_.post_through_signal(posts * batch_);
      return post_again(chain_.data(), posts);
    }
    fill_irregularly();
  }
  /// For an answer, which must not wait for its own bookkeeping. There must be room for it.
  void post_one() {
    if (!is_regular_) return post_batch(1);
    post(chain_.data());
    window_.post_through_signal(1);
  }
  /// For a batch of one: posts up to `most` while there is room, and gives their number.
  template <typename BeforePost>
  uint32_t fill_singly(uint32_t most, BeforePost before_post) {
    const uint32_t count = window_.next_batch(std::min(most, window_.room()));
    ibv_send_wr* next = turn_;
    const auto post_some = [&, end = end_](uint32_t requests) {
      for (; requests > 0; --requests) {
        before_post();
        post(next);
        if (++next == end) next = chain_.data();
      }
    };
    if (is_regular_) {
      window_.post_through_signal(count);
      post_some(count);
    }
    for (uint32_t left = is_regular_ ? 0 : count; left > 0; --left) {
      const uint32_t plain = std::min(window_.before_signal(), left);
      window_.post_unsignalled(plain);
      post_some(plain);
      if ((left -= plain) == 0) break;
      ibv_send_wr& signalled = *next;
      signalled.wr_id = WorkId::for_send(qp_index_, window_.post_through_signal(1));
      signalled.send_flags = flags_ | IBV_SEND_SIGNALED;
      post_some(1);
      signalled.send_flags = flags_;
    }
    turn_ = next;
    return count;
  }
  /// `count` comes from the window's next_batch().
  void post_batch(uint32_t count) {
    ibv_send_wr* first = stage(count);
    post(first);
    unstage();
  }

  /// The three parts of post_batch, for a caller that times the post alone.
  ibv_send_wr* stage(uint32_t count) {
    ibv_send_wr* const first = end_ - count;
    if (varies_) vary(first);
    first_signalled_ = end_;
    for (ibv_send_wr* next = first; next != end_;) {
      const auto left = static_cast<uint32_t>(end_ - next);
      const uint32_t through = window_.before_signal() + 1;
      if (through > left) {
        window_.post_unsignalled(left);
        end_[-1].send_flags &= kUnsignalled;  // A regular chain keeps it signalled.
        break;
      }
      next += through;
      next[-1].wr_id = WorkId::for_send(qp_index_, window_.post_through_signal(through));
      next[-1].send_flags |= IBV_SEND_SIGNALED;
      first_signalled_ = std::min(first_signalled_, next - 1);
    }
    return first;
  }
  void post(ibv_send_wr* first) {
    ibv_send_wr* refused;  // NOLINT(*-init-variables): only ever written
    if (const int returned = post_(qp_, first, &refused)) [[unlikely]] {
      throw_refusal(returned);
    }
  }
  void unstage() {
    for (ibv_send_wr* next = first_signalled_; next != end_; ++next)
      next->send_flags &= kUnsignalled;
    if (is_regular_) signal_whole_batch(end_[-1]);
  }

 private:
  static constexpr unsigned kUnsignalled = ~unsigned{IBV_SEND_SIGNALED};

  void post_again(ibv_send_wr* first, uint32_t times) {
    // Copies, which stay in registers.
    const PostFunction post_function = post_;
    ibv_qp* const qp = qp_;
    ibv_send_wr* refused;  // NOLINT(*-init-variables): only ever written
    for (; times > 0; --times) {
      if (const int returned = post_function(qp, first, &refused)) [[unlikely]] {
        throw_refusal(returned);
      }
    }
  }
  bool fill_in_intervals();
  void fill_irregularly();
  void signal_whole_batch(ibv_send_wr& last) const {
    last.wr_id = WorkId::for_send(qp_index_, batch_);
    last.send_flags = flags_ | IBV_SEND_SIGNALED;
  }
  void vary(ibv_send_wr* first);
  unsigned flags_of(const Message& message) const;
  void aim(ibv_send_wr& request, uint64_t slot) const;
  [[noreturn]] void throw_refusal(int returned) const;

  SendWindow window_;
  ibv_qp* qp_;
  /// The provider's function, which is all that ibv_post_send calls, or one of the builders.
  PostFunction post_;
  ibv_send_wr* end_;
  ibv_send_wr* first_signalled_ = nullptr;
  ibv_send_wr* turn_;
  uint32_t batch_;
  uint32_t qp_index_;
  unsigned flags_ = 0;
  /// Each message has its own place, number or kind.
  bool varies_;
  /// Every whole batch is the same, with its last request signalled, so the chain stays as it is.
  bool is_regular_;
  /// Not so, but a signalled request is always the last of its batch.
  bool has_whole_intervals_;
  uint64_t number_ = 0;
  uint64_t first_number_ = 0;
  Shape shape_;
  Slots own_;
  Destination to_;
  std::vector<ibv_send_wr> chain_;
  std::vector<ibv_sge> ranges_;
};

}  // namespace rdmascope::datapath
