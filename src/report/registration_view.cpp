#include <fmt/format.h>

#include "base/units.h"
#include "benchmarks/registration/metrics.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

std::string size_text(double bytes) {
  return format_size(static_cast<uint64_t>(std::clamp(bytes, 0.0, 1e18)));
}

std::string render_one_registration(const Result& result, const Style& style) {
  namespace registration = benchmarks::registration;
  TextTable table({"size", "copy", "register and deregister", "cheaper"}, 0);
  double largest = 0;
  for (const Json& costs : result.details.value("sizes", Json::array())) {
    const double copy = costs.value("copy_ns", 0.0);
    const double pin = costs.value("register_ns", 0.0);
    largest = costs.value("size", 0.0);
    table.add({size_text(largest), format_time(copy), format_time(pin),
               pin < copy ? "register" : "copy"});
  }
  if (largest == 0) return fmt::format("{}: nothing was measured\n", name_of(result.status));
  std::string text = table.render(style);
  if (const auto size = result.find(registration::kBreakEven)) {
    text += "\nRegistering each message's buffer is cheaper than copying it from " +
            size_text(*size) + " on.\n";
  } else if (result.has(registration::kCostRatio)) {
    text += fmt::format("\nCopying is still cheaper at {}, where registering costs {} as much.\n",
                        size_text(largest), factor_text(result, registration::kCostRatio));
  }
  return text;
}

}  // namespace

std::string render_registration(Results results, const Style& style) {
  const PointNames names(results);
  std::string text;
  for (const Result& result : results) {
    if (!text.empty()) text += '\n';
    text +=
        style.bold(paragraph(
            join_names({"registration: the median cost for one message", names.parameters(result)}),
            0)) +
        '\n' + render_one_registration(result, style);
  }
  return text;
}

}  // namespace rdmascope::report
