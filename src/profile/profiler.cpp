#include "profile/profiler.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::profile {
namespace {

/// The root of the stacks that belong to no step.
constexpr std::string_view kWorkersRoot = "[kernel workers]";

constexpr size_t kMostStacks = 4000;
constexpr size_t kTopFunctions = 5;

using Counts = std::map<std::string, uint64_t>;

struct StepTotal {
  uint64_t time_ns = 0;
  uint64_t asleep_ns = 0;
  uint64_t preempted_ns = 0;
  /// By stack.
  std::map<uint32_t, uint64_t> samples;
};

// Stretches that do not overlap, in the order of their threads and times.
std::vector<Span> innermost_of(std::vector<Span> spans) {
  std::ranges::sort(
      spans, {}, [](const Span& span) { return std::tuple(span.thread, span.start, ~span.end); });
  std::vector<Span> stretches;
  std::vector<Span> open;
  uint64_t now = 0;
  const auto advance_to = [&](uint64_t time) {
    for (; !open.empty() && now < time; open.pop_back()) {
      const Span& last = open.back();
      const uint64_t end = std::min(last.end, time);
      if (end > now) stretches.push_back({std::exchange(now, end), end, last.thread, last.step});
      if (last.end > time) break;
    }
    now = time;
  };
  for (const Span& span : spans) {
    if (!open.empty() && open.back().thread != span.thread) advance_to(UINT64_MAX);
    advance_to(span.start);
    open.push_back(span);
  }
  advance_to(UINT64_MAX);
  return stretches;
}

// The first of that thread's that ends after this time, or a later thread's.
std::vector<Span>::const_iterator first_after(const std::vector<Span>& stretches, uint32_t thread,
                                              uint64_t time) {
  return std::ranges::upper_bound(stretches, std::pair(thread, time), {}, [](const Span& span) {
    return std::pair(span.thread, span.end);
  });
}

void add_pauses(const std::vector<Span>& stretches, std::vector<Recording::Switch> switches,
                std::vector<StepTotal>& totals) {
  std::ranges::sort(switches, {}, [](const auto& one) { return std::pair(one.thread, one.time); });
  for (size_t index = 1; index < switches.size(); ++index) {
    const Recording::Switch& left = switches[index - 1];
    const Recording::Switch& back = switches[index];
    if (left.thread != back.thread || left.move == Recording::Move::runs ||
        back.move != Recording::Move::runs)
      continue;
    for (auto span = first_after(stretches, left.thread, left.time);
         span != stretches.end() && span->thread == left.thread && span->start < back.time;
         ++span) {
      StepTotal& total = totals[span->step];
      (left.move == Recording::Move::sleeps ? total.asleep_ns : total.preempted_ns) +=
          std::min(span->end, back.time) - std::max(span->start, left.time);
    }
  }
}

std::vector<std::pair<std::string, uint64_t>> commonest_first(const Counts& counts) {
  std::vector<std::pair<std::string, uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, uint64_t>::second);
  return sorted;
}

// It adds the stacks to `folded`, under `root`.
result::ProfiledStep describe_samples(std::string_view root, const StepTotal& total,
                                      const Recording& recording, Counts& folded) {
  Counts functions;
  uint64_t samples = 0;
  for (const auto& [stack, count] : total.samples) {
    const std::vector<std::string>& frames = recording.stacks.at(stack);
    std::string line(root);
    for (const std::string& frame : frames) line += ';' + frame;
    folded[line] += count;
    functions[frames.empty() ? "[unknown]" : frames.back()] += count;
    samples += count;
  }
  result::ProfiledStep described{std::string(root), samples};
  for (const auto& [function, count] : commonest_first(functions)) {
    if (described.top.size() < kTopFunctions) described.top.push_back({function, count});
  }
  return described;
}

std::vector<std::string> describe_stacks(const Counts& folded) {
  Counts kept;
  size_t listed = 0;
  for (const auto& [line, count] : commonest_first(folded))
    kept[++listed <= kMostStacks ? line : line.substr(0, line.find(';')) + ";[rare stacks]"] +=
        count;
  std::vector<std::string> stacks;
  for (const auto& [line, count] : kept) stacks.push_back(line + ' ' + std::to_string(count));
  return stacks;
}

std::string explain_refusal(const Fault& fault) {
  const std::string level = host::read_line("/proc/sys/kernel/perf_event_paranoid");
  const bool is_forbidden = fault.error_number == EACCES || fault.error_number == EPERM;
  const bool is_by_setting = is_forbidden && parse_count(level) > 1U;
  return fmt::format(
      "{}, so the profile has only this process's user space, where a system call's time goes to "
      "the function that made it{}",
      fault.headline(),
      is_by_setting  ? fmt::format("; kernel.perf_event_paranoid is {}: run as root, or: sudo "
                                    "sysctl kernel.perf_event_paranoid=0",
                                   level)
      : is_forbidden ? "; in a container, add the capability PERFMON"
                     : "");
}

}  // namespace

result::Profile attribute(std::vector<Span> spans, const std::vector<std::string>& steps,
                          Recording recording) {
  const std::vector<Span> stretches = innermost_of(std::move(spans));
  std::vector<StepTotal> totals(steps.size());
  std::vector<Span> of_any_thread = stretches;
  for (Span& span : of_any_thread) {
    totals[span.step].time_ns += span.end - span.start;
    span.thread = 0;
  }
  const auto step_at = [](const std::vector<Span>& among, uint32_t thread, uint64_t time) {
    const auto span = first_after(among, thread, time);
    return span != among.end() && span->thread == thread && span->start <= time ? &*span : nullptr;
  };
  for (const Recording::Sample& sample : recording.samples) {
    if (const Span* span = step_at(stretches, sample.thread, sample.time))
      ++totals[span->step].samples[sample.stack];
  }
  add_pauses(stretches, std::move(recording.switches), totals);
  StepTotal workers;
  of_any_thread = innermost_of(std::move(of_any_thread));
  for (const Recording::Sample& sample : recording.worker_samples) {
    if (step_at(of_any_thread, 0, sample.time) != nullptr)
      workers.samples[sample.stack] += recording.worker_weight;
  }

  Counts folded;
  result::Profile profile{recording.period_ns, recording.has_kernel};
  for (size_t step = 0; step < steps.size(); ++step) {
    const StepTotal& total = totals[step];
    result::ProfiledStep& entry =
        profile.steps.emplace_back(describe_samples(steps[step], total, recording, folded));
    entry.time_ns = total.time_ns;
    if (!recording.has_kernel) continue;
    entry.asleep_ns = total.asleep_ns;
    entry.preempted_ns = total.preempted_ns;
  }
  if (recording.has_workers)
    profile.workers = describe_samples(kWorkersRoot, workers, recording, folded);
  profile.stacks = describe_stacks(folded);
  return profile;
}

Profiler::Profiler() {
  try {
    sampler_ = start_perf_sampler();
  } catch (const Error& error) {
    refusal_ = explain_refusal(error.fault());
    sampler_ = start_signal_sampler();
  }
}

uint32_t Profiler::this_thread() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

void Profiler::add_step(std::string_view name, uint32_t thread, uint64_t start, uint64_t end) {
  const std::lock_guard lock(mutex_);
  if (spans_.size() == kMostRecords) return;
  const auto step = static_cast<uint32_t>(std::ranges::find(steps_, name) - steps_.begin());
  if (step == steps_.size()) steps_.emplace_back(name);
  spans_.push_back({start, end, thread, step});
}

void Profiler::write_into(result::Result& result) {
  Recording recording = sampler_->stop();
  if (spans_.empty()) return;
  if (!refusal_.empty()) result.warn(refusal_);
  for (std::string& warning : recording.warnings) result.warn(std::move(warning));
  if (spans_.size() == kMostRecords)
    result.warn("the profile has only the first " + format_count(kMostRecords, "call"));
  result.warn("sampling slows every step a little; for the times alone, leave --profile out");
  result.details.profile = attribute(std::move(spans_), steps_, std::move(recording));
}

}  // namespace rdmascope::profile
