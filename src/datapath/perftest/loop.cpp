#include "datapath/perftest/loop.h"

#include <fmt/format.h>

#include "base/units.h"
#include "datapath/completion_fault.h"
#include "datapath/device_limits.h"

namespace rdmascope::datapath::perftest {

Loop::Loop(Setting setting)
    : group_(setting.group),
      work_(group_.setting().work),
      side_(group_.setting().side),
      stop_(group_.setting().stop),
      qps_(group_.qps()),
      waiter_(group_.completions(), stop_,
              work_.asked.wait == Wait::event ? Waiter::Method::sleep : Waiter::Method::spin),
      setting_(std::move(setting)),
      queues_(group_.completions()) {}

Duration Loop::transfer_time(double bytes) const {
  return slow_transfer_time(setting_.is_software_device, bytes);
}

void Loop::begin(const Amount& amount, Duration usual_gap) {
  amount_ = amount;
  phase_ = Phase::before_window;
  counted_ = 0;
  next_edge_ = window_end_ = UINT64_MAX;
  grace_ = std::min<Duration>(amount.is_timed() ? amount.window() / 2 : 1s, 1s) + usual_gap;
  silence_limit_ = std::max(setting_.timeout, usual_gap);
  received_bytes_ = work_.size + work_.transport.receive_header;
  waiter_.progressed();
  for (QpState& qp : qps_) {
    if (qp.sender) qp.sender->begin(amount.is_timed() ? SendWindow::kEndless : amount.messages, 0);
  }
}

void Loop::start_timer(uint64_t now) {
  if (!amount_.is_timed()) return;
  next_edge_ = now + nanoseconds(amount_.margin);
  window_end_ = next_edge_ + nanoseconds(amount_.window());
  pass_edges(now);
}

void Loop::pass_edges(uint64_t now) {
  while (now >= next_edge_) {
    if (phase_ != Phase::after_window) setting_.at_window_edge();
    if (phase_ == Phase::before_window) {
      phase_ = Phase::in_window;
      before_window_ = counted_;
      next_edge_ = window_end_;
    } else if (phase_ == Phase::in_window) {
      phase_ = Phase::after_window;
      through_window_ = counted_;
      next_edge_ += nanoseconds(amount_.margin);
    } else {
      phase_ = Phase::over;
      next_edge_ = UINT64_MAX;
    }
  }
}

void Loop::require_traffic(Duration silence, const char* awaited, bool is_peers) const {
  if (has_filled_window()) return;
  if (is_peers && peer_has_stopped(silence)) {
    throw Error({.message = "the other end stopped sending before this end had finished",
                 .cause = "it was started with another -n, -D or -a, or it has failed",
                 .remedy = "start both ends with the same options, and read its output"});
  }
  if (silence <= silence_limit_) return;
  Fault fault = silence_fault(awaited, silence_limit_);
  // Without a heartbeat, nothing shows that the peer's program is still at work.
  if (is_peers || work_.uses_receives()) {
    fault.symptom = Symptom::none;
    fault.cause =
        "the other end is stopped, or has finished because it has another -n or -D; or else "
        "packets are lost on the way";
    fault.remedy =
        "read its output, and start both ends with the same options; test the path with rdmascope "
        "doctor";
  }
  throw Error(fault);
}

uint64_t Loop::counted_in_window() const {
  if (through_window_ > before_window_) return through_window_ - before_window_;
  throw Error({.message = fmt::format("nothing completed in the {} that count",
                                      format_duration(amount_.window())),
               .cause = "the traffic stalled, or one completion takes longer than that",
               .remedy = "raise -D, or lower -s or -Q"});
}

void Loop::throw_other_size(uint32_t bytes) const {
  throw Error({.message = fmt::format("a message of {} B came, where {} B were expected",
                                      bytes - work_.transport.receive_header, work_.size),
               .cause = "the other end was started with another -s or -a",
               .remedy = "start both ends with the same options"});
}

}  // namespace rdmascope::datapath::perftest
