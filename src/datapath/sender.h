#pragma once

#include <vector>

#include "datapath/send_window.h"
#include "datapath/slots.h"
#include "datapath/transport.h"
#include "datapath/work_id.h"

namespace rdmascope::datapath {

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
    bool is_inline = false;
    uint32_t depth = 1;
    uint32_t batch = 1;
    uint32_t signal_every = 1;
    /// The requests of a batch take this many slots in turn.
    uint32_t slots = 1;
    /// Each message of a pass takes the next slot.
    bool is_slotted = false;
    /// Each message has its number as its immediate.
    bool is_numbered = false;
    /// It posts through ibv_wr_*, and so must stay where it is.
    bool is_built = false;
  };

  Sender(ibv_qp& qp, const Shape& shape, const Slots& own, const Destination& to = {});

  Operation operation() const { return operation_; }

  const Slots& slots() const { return own_; }
  SendWindow& window() { return window_; }
  const SendWindow& window() const { return window_; }
  /// Starts a pass, in which the first message has this number and uses the first slot.
  void begin(uint64_t messages, uint64_t first_number) {
    window_.begin(messages);
    number_ = first_number_ = first_number;
  }
  /// For an answer, which bears the number of its question, or to choose the next slot.
  void set_next_number(uint64_t number) { number_ = number; }

  /// Posts whole batches while there is room.
  void fill() {
    if (is_regular_) {
      while (window_.remaining() >= batch_) {
        if (window_.room() < batch_) return;
        window_.post_interval();
        post(chain_.data());
      }
    }
    fill_irregularly();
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
        end_[-1].send_flags = flags_;  // A regular chain keeps it signalled.
        break;
      }
      next += through;
      next[-1].wr_id = WorkId::for_send(qp_index_, window_.post_through_signal(through));
      next[-1].send_flags = flags_ | IBV_SEND_SIGNALED;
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
    for (ibv_send_wr* next = first_signalled_; next != end_; ++next) next->send_flags = flags_;
    if (is_regular_) signal_whole_batch();
  }

 private:
  void fill_irregularly();
  void signal_whole_batch() {
    end_[-1].wr_id = WorkId::for_send(qp_index_, batch_);
    end_[-1].send_flags = flags_ | IBV_SEND_SIGNALED;
  }
  void vary(ibv_send_wr* first);
  void aim(ibv_send_wr& request, uint64_t slot) const;
  static int post_through_builder(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
  [[noreturn]] void throw_refusal(int returned) const;

  SendWindow window_;
  ibv_qp* qp_;
  /// The provider's function, which is all that ibv_post_send calls, or post_through_builder.
  decltype(&ibv_post_send) post_;
  ibv_send_wr* end_;
  ibv_send_wr* first_signalled_ = nullptr;
  uint32_t batch_;
  uint32_t qp_index_;
  unsigned flags_;
  /// Each message has its own slot or number.
  bool varies_;
  /// Every whole batch is the same, with its last request signalled, so the chain stays as it is.
  bool is_regular_;
  uint64_t number_ = 0;
  uint64_t first_number_ = 0;
  Operation operation_;
  bool is_slotted_;
  Slots own_;
  Destination to_;
  std::vector<ibv_send_wr> chain_;
  std::vector<ibv_sge> ranges_;
};

}  // namespace rdmascope::datapath
