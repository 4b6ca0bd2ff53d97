#pragma once

#include <fmt/format.h>

#include <initializer_list>

#include "base/units.h"
#include "benchmarks/resource/metrics.h"
#include "result/details.h"
#include "result/result.h"

// The lines that rdma_resource_lat prints, for the scripts that parse them.
namespace rdmascope::compat::resource_lat {

/// To the largest unit that fits: no decimals if exact, one from ten up, else two.
inline std::string scaled(uint64_t value, uint64_t base,
                          std::initializer_list<std::string_view> units) {
  uint64_t divisor = 1;
  const auto* unit = units.begin();
  for (; unit + 1 != units.end() && value / divisor >= base; ++unit) divisor *= base;
  const double amount = static_cast<double>(value) / static_cast<double>(divisor);
  const int inexact_decimals = amount >= 10 ? 1 : 2;
  return fmt::format("{:.{}f}{}", amount, value % divisor == 0 ? 0 : inexact_decimals, *unit);
}

inline std::string scaled_size(uint64_t bytes) {
  return scaled(bytes, kKiB, {" B", " KiB", " MiB", " GiB", " TiB"});
}

inline std::string scaled_count(uint64_t count) {
  return scaled(count, 1000, {"", " k", " M", " G"});
}

inline std::string scaled_time(uint64_t time_ns) {
  return scaled(time_ns, 1000, {" ns", " us", " ms", " s"});
}

inline std::string latency_line(const std::string& label, const result::Times& times) {
  if (times.count == 0) return "";
  return fmt::format("{} lat:  min={}, max={}, avg={}, tot={}\n", label,
                     scaled_time(times.min_ns.value_or(0)), scaled_time(times.max_ns.value_or(0)),
                     scaled_time(times.sum_ns / times.count), scaled_time(times.sum_ns));
}

/// The lines of one thread's figures, or of one interval's. `prefix` is "size: 4 KiB " or empty.
inline std::string thread_lines(const result::ThreadTimes& figures, const std::string& prefix) {
  const std::string lines = latency_line(prefix + "alloc", figures.create) +
                            latency_line(prefix + "free ", figures.destroy);
  if (lines.empty()) return "";
  return lines + fmt::format("issued:  {}\n", scaled_count(figures.iterations));
}

/// Those of every thread that measured anything, and after a crash the kernel's clean-up.
inline std::string result_lines(const result::Result& result, const std::string& prefix) {
  std::string lines;
  for (const result::ThreadTimes& figures : result.details.threads) {
    lines += thread_lines(figures, prefix);
  }
  if (const result::Step* cleanup = result.find_step("cleanup");
      cleanup != nullptr && result.has(benchmarks::resource::kLeaked)) {
    lines += fmt::format("cleanup: {}\nleaked:  {}\n", scaled_time(cleanup->samples.max),
                         scaled_count(result.count(benchmarks::resource::kLeaked)));
  }
  return lines;
}

}  // namespace rdmascope::compat::resource_lat
