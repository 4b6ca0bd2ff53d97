#include "traffic/pass_sequence.h"

#include "datapath/protocol.h"

namespace rdmascope::traffic {
namespace {

uint64_t pass_capacity(const Config& work) {
  return work.is_slotted() ? uint64_t{work.slots} * work.qps : datapath::SendWindow::kEndless;
}

}  // namespace

Json to_json(const Pass& pass) {
  return {{"condition", static_cast<unsigned>(pass.condition)},
          {"messages", pass.messages},
          {"duration_ns", nanoseconds(pass.duration)},
          {"earlier_ns", pass.earlier_ns}};
}

Pass pass_from_json(const Json& sent, const Config& work) {
  const auto condition = sent.at("condition").get<uint64_t>();
  const auto messages = sent.at("messages").get<uint64_t>();
  const auto duration = sent.at("duration_ns").get<uint64_t>();
  const auto earlier = sent.at("earlier_ns").get<uint64_t>();
  if (condition >= (work.churn ? kConditions : kConditions - 1) || messages > pass_capacity(work) ||
      duration > nanoseconds(work.duration) || earlier > INT64_MAX / 2 ||
      (duration == 0 && messages > std::max(work.iterations, work.warmup))) {
    throw datapath::protocol_error("it asks for more messages than the options allow");
  }
  return {static_cast<Condition>(condition), messages, Duration(duration), earlier};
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
