#pragma once

#include <algorithm>

#include "mesh/like_warnings.h"
#include "result/result.h"

namespace rdmascope::mesh {

/// Adds a warning unless one that differs only in its numbers is there, or there are many already.
inline void warn_once(result::Result& total, const std::string& warning) {
  constexpr size_t kMostWarnings = 20;
  if (std::ranges::count(total.warnings, without_numbers(warning), without_numbers) > 0) return;
  if (total.warnings.size() < kMostWarnings) total.warnings.push_back(warning);
}

/// Adds a run that followed those in `total`: samples, counts, spans and the elapsed time add up.
/// Errors and rates are left out.
inline void add_consecutive(result::Result& total, const result::Result& part,
                            const result::Declaration& declared) {
  for (const result::Step& step : part.steps) total.add_step(step);
  total.elapsed_ns += part.elapsed_ns;
  for (const result::Metric* metric : declared.metrics) total.merge(*metric, part);
  for (const std::string& warning : part.warnings) warn_once(total, warning);
  for (const Json& gpu : result::gpus_in(part))
    total.details["gpus"][gpu.value("host", "") + "/" + gpu.value("port", "")] = gpu;
}

/// Adds one that overlapped with them, so that spans and the elapsed time are the longest.
inline void add_concurrent(result::Result& total, result::Result part,
                           const result::Declaration& declared) {
  for (result::Step& step : part.steps) {
    if (const result::Step* known = total.find_step(step.name, step.side)) {
      step.span_ns -= std::min(step.span_ns, known->span_ns);
    }
  }
  part.elapsed_ns -= std::min(part.elapsed_ns, total.elapsed_ns);
  add_consecutive(total, part, declared);
}

}  // namespace rdmascope::mesh
