#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/check/metrics.h"
#include "report/traffic_parts.h"

namespace rdmascope::report {

std::string render_check(Results results, const Style& style) {
  std::string text;
  for (const Result& result : results) {
    const bool has_passed = result.status == Status::ok;
    text += has_passed ? style.bold("PASS") : style.red("FAIL");
    if (!result.has(kCompleted)) {
      text += ": nothing was checked\n";
      continue;
    }
    text += printable(fmt::format(
        ": {} of {} connections, {} messages of {}, {} corrupt, in {}",
        count_text(result, kCompleted), parameter_text(result, "connections"),
        count_text(result, kMessages), parameter_text(result, "size"),
        count_text(result, benchmarks::check::kCorrupt), format_time(result.elapsed_ns)));
    text += '\n';
  }
  return text;
}

}  // namespace rdmascope::report
