#include "traffic/passes/schedule.h"

#include "traffic/protocol.h"

namespace rdmascope::traffic {
namespace {

uint64_t pass_capacity(const Plan& plan) {
  return plan.is_slotted() ? uint64_t{plan.slots} * plan.qps : SendWindow::kEndless;
}

}  // namespace

Json Pass::to_json() const {
  return {{"condition", static_cast<unsigned>(condition)},
          {"messages", messages},
          {"duration_ns", nanoseconds(duration)},
          {"earlier_ns", earlier_ns}};
}

Pass Pass::from_json(const Json& sent, const Plan& plan) {
  const auto condition = sent.at("condition").get<uint64_t>();
  const auto messages = sent.at("messages").get<uint64_t>();
  const auto duration = sent.at("duration_ns").get<uint64_t>();
  const auto earlier = sent.at("earlier_ns").get<uint64_t>();
  if (condition >= (plan.churn ? kConditions : kConditions - 1) || messages > pass_capacity(plan) ||
      duration > nanoseconds(plan.duration) || earlier > INT64_MAX / 2 ||
      (duration == 0 && messages > std::max(plan.iterations, plan.warmup))) {
    throw protocol_error("a pass is larger than the options allow");
  }
  return {static_cast<Condition>(condition), messages, Duration(duration), earlier};
}

Schedule::Schedule(const Plan& plan) : most_in_a_pass_(pass_capacity(plan)) {
  const size_t rounds = plan.churn ? 4 : 1;
  slices_.push_back({Condition::warm_up, plan.warmup, 0ns});
  for (size_t round = 0; round < rounds; ++round) {
    const Slice quiet{
        Condition::quiet,
        plan.iterations > 0 ? host::share_of(plan.iterations, round, rounds) : SendWindow::kEndless,
        Duration(host::share_of(nanoseconds(plan.duration), round, rounds))};
    slices_.push_back(quiet);
    if (!plan.churn) break;
    slices_.insert(slices_.end() - static_cast<ptrdiff_t>(round % 2),
                   {Condition::churn, quiet.messages, quiet.duration});
  }
  std::ranges::reverse(slices_);
}

std::optional<Pass> Schedule::next() {
  while (!slices_.empty() && slices_.back().messages == 0) slices_.pop_back();
  if (slices_.empty()) return {};
  const Slice& slice = slices_.back();
  last_ = {slice.condition, std::min(slice.messages, most_in_a_pass_), slice.duration,
           elapsed_ns_.at(static_cast<size_t>(slice.condition))};
  return last_;
}

void Schedule::measured(uint64_t window_ns) {
  Slice& slice = slices_.back();
  elapsed_ns_.at(static_cast<size_t>(slice.condition)) += window_ns;
  if (slice.duration == 0ns) {
    slice.messages -= last_.messages;
  } else if (window_ns >= nanoseconds(slice.duration) || last_.messages == SendWindow::kEndless) {
    slice.messages = 0;
  } else {
    slice.duration -= Duration(window_ns);
  }
}

}  // namespace rdmascope::traffic
