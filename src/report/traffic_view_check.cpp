#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "report/traffic_view.h"
#include "report/traffic_view_parts.h"

namespace rdmascope::report {

std::string render_check(Results results, const Style& style) {
  std::string text;
  for (const result::Result& result : results) {
    const bool has_passed = result.status == result::Status::ok;
    text += has_passed ? style.bold("PASS") : style.red("FAIL");
    if (!result.metrics.contains("completed")) {
      text += ": nothing was checked\n";
      continue;
    }
    text += printable(
        fmt::format(": {} of {} connections, {} messages of {}, {} corrupt, in {}",
                    traffic::count_text(result, "completed"), parameter_text(result, "connections"),
                    traffic::count_text(result, "messages"), parameter_text(result, "size"),
                    traffic::count_text(result, "corrupt"), format_time(result.elapsed_ns)));
    text += '\n';
  }
  return text;
}

}  // namespace rdmascope::report
