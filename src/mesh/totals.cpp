#include "mesh/totals.h"

#include <algorithm>
#include <cctype>

#include "base/units.h"

namespace rdmascope::mesh {
namespace {

constexpr size_t kMostWarnings = 20;

std::string without_numbers(std::string text) {
  std::erase_if(text,
                [](unsigned char letter) { return std::isdigit(letter) != 0 || letter == ','; });
  return text;
}

void add_counts_and_warnings(result::Result& total, const result::Result& part,
                             const result::Declaration& declared) {
  for (const result::Metric* metric : declared.metrics) {
    if (metric->merge == result::Merge::sum && part.has(*metric))
      total.add(*metric, part.count(*metric));
  }
  for (const std::string& warning : part.warnings) warn_once(total, warning);
}

}  // namespace

void add_concurrent(result::Result& total, const result::Result& part,
                    const result::Declaration& declared) {
  for (result::Step step : part.steps) {
    if (const result::Step* known = total.find_step(step.name, step.side)) {
      step.span_ns -= std::min(step.span_ns, known->span_ns);
    }
    total.add_step(std::move(step));
  }
  total.elapsed_ns = std::max(total.elapsed_ns, part.elapsed_ns);
  add_counts_and_warnings(total, part, declared);
}

void add_consecutive(result::Result& total, const result::Result& part,
                     const result::Declaration& declared) {
  for (const result::Step& step : part.steps) total.add_step(step);
  total.elapsed_ns += part.elapsed_ns;
  add_counts_and_warnings(total, part, declared);
}

void derive_rates(result::Result& total, const result::Declaration& declared) {
  for (const result::Metric* metric : declared.metrics) {
    if (metric->merge != result::Merge::rate || !total.has(*metric->rate_of)) continue;
    total.set(*metric, per_second(total.count(*metric->rate_of), total.elapsed_ns));
  }
}

void warn_once(result::Result& total, const std::string& warning) {
  const bool is_new =
      std::ranges::count(total.warnings, without_numbers(warning), without_numbers) == 0;
  if (is_new && total.warnings.size() < kMostWarnings) total.warnings.push_back(warning);
}

}  // namespace rdmascope::mesh
