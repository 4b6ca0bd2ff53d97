#include "benchmarks/connect/limit.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "result/bound.h"

namespace rdmascope::benchmarks::connect {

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

uint64_t Limit::value_of(const stats::Distribution& samples) const {
  return static_cast<uint64_t>(statistic_of(samples, which));
}

}  // namespace rdmascope::benchmarks::connect
