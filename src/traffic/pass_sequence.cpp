#include "traffic/pass_sequence.h"

namespace rdmascope::traffic {
namespace {

uint64_t pass_capacity(const Config& work) {
  return work.is_slotted() ? uint64_t{work.slots} * work.qps : datapath::SendWindow::kEndless;
}

}  // namespace

void require_fitting(const Pass& pass, const Config& work) {
  if (static_cast<size_t>(pass.condition) >= (work.churn ? kConditions : kConditions - 1) ||
      pass.messages > pass_capacity(work) || pass.duration > work.duration ||
      pass.earlier_ns > INT64_MAX / 2 ||
      (pass.duration == 0ns && pass.messages > std::max(work.iterations, work.warmup))) {
    throw protocol_error("it asks for more messages than the options allow");
  }
}

PassSequence::PassSequence(const Config& work, Duration duration)
    : most_in_a_pass_(pass_capacity(work)) {
  const size_t rounds = work.churn ? 4 : 1;
  slices_.push_back({Condition::warm_up, work.warmup, 0ns});
  for (size_t round = 0; round < rounds; ++round) {
    const Slice quiet{Condition::quiet,
                      work.iterations > 0 ? host::share_of(work.iterations, round, rounds)
                                          : datapath::SendWindow::kEndless,
                      Duration(host::share_of(nanoseconds(duration), round, rounds))};
    slices_.push_back(quiet);
    if (!work.churn) break;
    slices_.insert(slices_.end() - static_cast<ptrdiff_t>(round % 2),
                   {Condition::churn, quiet.messages, quiet.duration});
  }
  std::ranges::reverse(slices_);
}

std::optional<Pass> PassSequence::next() {
  while (!slices_.empty() && slices_.back().messages == 0) slices_.pop_back();
  if (slices_.empty()) return {};
  const Slice& slice = slices_.back();
  last_ = {slice.condition, std::min(slice.messages, most_in_a_pass_), slice.duration,
           elapsed_ns_.at(static_cast<size_t>(slice.condition))};
  return last_;
}

void PassSequence::measured(uint64_t window_ns) {
  Slice& slice = slices_.back();
  elapsed_ns_.at(static_cast<size_t>(slice.condition)) += window_ns;
  if (slice.duration == 0ns) {
    slice.messages -= last_.messages;
  } else if (window_ns >= nanoseconds(slice.duration) ||
             last_.messages == datapath::SendWindow::kEndless) {
    slice.messages = 0;
  } else {
    slice.duration -= Duration(window_ns);
  }
}

}  // namespace rdmascope::traffic
