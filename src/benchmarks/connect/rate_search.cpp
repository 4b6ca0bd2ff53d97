#include "benchmarks/connect/rate_search.h"

#include <fmt/format.h>

#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"
#include "benchmarks/connect/connect.h"
#include "diagnosis/explain.h"
#include "result/details.h"

namespace rdmascope::benchmarks::connect {
namespace {

result::RateTrial curve_point(uint64_t rate, const result::Result& trial, const Limit& limit,
                              bool holds) {
  const stats::Distribution samples = latencies_of(trial);
  if (samples.count == 0) return {rate, 0, trial.count(kFailed), holds};
  return {rate,
          samples.count,
          trial.count(kFailed),
          holds,
          per_second(samples.count, trial.elapsed_ns),
          trial.count(kBacklogGrowthNs),
          limit.value_of(samples),
          samples.percentile(50),
          samples.percentile(99),
          samples.max};
}

// Such a trial says nothing about its rate.
bool has_lost_the_peer(const result::Result& trial) {
  if (trial.errors.empty()) return false;
  return trial.count(kCompleted) == 0 || std::ranges::any_of(trial.errors, diagnosis::is_link_down);
}

std::string why_it_broke(const result::Result& trial, const Limit& limit) {
  const stats::Distribution samples = latencies_of(trial);
  if (samples.count == 0) return "no connection fell due within --duration";
  return fmt::format("the {} of full_connect was still {}, with {} failed{}", limit.statistic,
                     format_time(limit.value_of(samples)), trial.count(kFailed),
                     trial.count(kBacklogGrowthNs) > 0 ? " and a growing backlog" : "");
}

void adopt(const result::Result& trial, result::Result& result) {
  result.elapsed_ns = trial.elapsed_ns;
  result.metrics = trial.metrics;
  result.steps = trial.steps;
}

}  // namespace

Limit Limit::parse(const std::string& text) {
  using enum result::Statistic;
  constexpr std::array kLimitable{mean, p50, p90, p99, p999, max};
  const auto parsed = result::Bound::parse(lower_case(text)).value_or(result::Bound());
  const auto which = result::statistic_named(parsed.subject).value_or(count);
  const Duration bound = parse_duration(parsed.amount).value_or(0s);
  if (parsed.relation != result::Relation::under || bound == 0s ||
      std::ranges::count(kLimitable, which) == 0) {
    throw usage_error(
        "--limit cannot be '" + text + "'",
        "give mean, p50, p90, p99, p99.9 or max, then < and a time, in quotes: 'p99<50ms'");
  }
  return {parsed.subject, bound, which};
}

stats::Distribution latencies_of(const result::Result& result) {
  const result::Step* whole = result.find_step(kFullConnect.name);
  return whole == nullptr ? stats::Distribution() : whole->samples;
}

void search_rate(const Limit& limit, Duration trial_length, result::Result& result,
                 const Trial& trial) {
  // At this rate a trial has a single connection.
  const auto lowest = static_cast<uint64_t>((1s + trial_length - 1ns) / trial_length);
  uint64_t held = 0;
  std::optional<uint64_t> broke;
  result::Result last;
  std::vector<std::string> held_warnings;
  const Finally keep([&] {
    for (std::string& warning : held_warnings) result.warn(std::move(warning));
  });
  for (uint64_t rate = std::max<uint64_t>(100, lowest); rate >= lowest && rate > held;) {
    last = {};
    trial(rate, std::max<Duration>(4 * limit.bound, 1s), last);
    // With a backlog that grows, a longer trial would break any limit.
    const bool holds = last.status == result::Status::ok && last.count(kBacklogGrowthNs) == 0 &&
                       limit.holds_for(latencies_of(last));
    result.details.curve.push_back(curve_point(rate, last, limit, holds));
    if (holds) {
      held = rate;
      held_warnings = last.warnings;
      adopt(last, result);
      result.set(kHighestRatePerSecond, rate);
    } else {
      broke = rate;
    }
    if (has_lost_the_peer(last)) {
      for (const Fault& fault : last.errors) result.add_error(fault);
      return;
    }
    if (broke && *broke * 100 <= held * 105) break;
    rate = broke ? (held + *broke) / 2 : rate * 2;
  }
  if (held > 0) return;
  adopt(last, result);
  result.add_error(diagnosis::explain(
      {.message = "no rate meets --limit",
       .cause = fmt::format("at {} a second {}", broke.value_or(0), why_it_broke(last, limit)),
       .remedy = "raise the limit above one connection's own cost, which --window 1 shows",
       .step = "full_connect",
       .side = "client",
       .is_shortfall = true}));
}

}  // namespace rdmascope::benchmarks::connect
