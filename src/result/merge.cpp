#include "result/merge.h"

#include "base/text.h"

namespace rdmascope::result {
namespace {

void merge_metric(Result& total, uint64_t earlier_ns, const Result& part, const Metric& metric,
                  Timing timing) {
  const std::optional<double> own = total.find(metric);
  const std::optional<double> added = part.find(metric);
  const auto adopt = [&] { total.metrics[metric.name] = part.metrics[metric.name]; };
  if (metric.merge == Merge::sum) {
    if (added) total.add(metric, part.count(metric));
  } else if (metric.merge == Merge::highest) {
    if (added > own) adopt();
  } else if (earlier_ns == 0 && added) {
    adopt();
  } else if (part.elapsed_ns == 0 || (!own && !added)) {
    return;
  } else if (metric.merge == Merge::rate ||
             (metric.merge == Merge::mean && timing == Timing::in_turn && own && added)) {
    const double work = own.value_or(0) * static_cast<double>(earlier_ns) +
                        added.value_or(0) * static_cast<double>(part.elapsed_ns);
    total.set(metric, work / static_cast<double>(total.elapsed_ns));
  } else {
    total.metrics.erase(metric.name);
  }
}

}  // namespace

void merge(Result& total, const Result& part, const Declaration& declared, Timing timing) {
  const auto time_added = [timing](uint64_t own, uint64_t other) {
    return timing == Timing::in_turn ? other : other - std::min(own, other);
  };
  for (Step step : part.steps) {
    const Step* known = total.find_step(step.name, step.side);
    if (known != nullptr) step.span_ns = time_added(known->span_ns, step.span_ns);
    total.add_step(std::move(step));
  }
  const uint64_t earlier_ns = total.elapsed_ns;
  total.elapsed_ns += time_added(earlier_ns, part.elapsed_ns);
  for (const Metric* metric : declared.metrics)
    merge_metric(total, earlier_ns, part, *metric, timing);
  add_counters(total.counters, part.counters);
}

void stretch(Result& total, uint64_t elapsed_ns, const Declaration& declared) {
  merge(total, {.elapsed_ns = elapsed_ns}, declared, Timing::at_once);
}

void drop_rates(Result& result, const Declaration& declared) {
  for (const Metric* metric : declared.metrics) {
    if (metric->merge != Merge::sum && metric->merge != Merge::highest)
      result.metrics.erase(metric->name);
  }
}

void add_counters(CountersBySide& total, const CountersBySide& more) {
  for (const auto& [side, counters] : more) {
    for (const auto& [name, moved] : counters) total[side][name] += moved;
  }
}

void add_unlike_warnings(Result& total, const std::vector<std::string>& warnings) {
  constexpr size_t kMostWarnings = 20;
  for (const std::string& warning : warnings) {
    if (total.warnings.size() < kMostWarnings &&
        std::ranges::count(total.warnings, without_numbers(warning), without_numbers) == 0)
      total.warnings.push_back(warning);
  }
}

}  // namespace rdmascope::result
