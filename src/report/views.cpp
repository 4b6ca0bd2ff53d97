#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "report/connect_view.h"
#include "report/doctor_view.h"
#include "report/mesh_view.h"
#include "report/resource_view.h"
#include "report/startup_view.h"
#include "report/text.h"
#include "report/traffic_view.h"

namespace rdmascope::report {
namespace {

using View = std::string (*)(Results, const Style&);

// For a benchmark of a later version.
std::string render_any(Results results, const Style& style) {
  std::string text;
  for (const result::Result& result : results) {
    TextTable table(TextTable::Row{"step", "side"} + distribution_headings(), 2);
    for (const result::Step& step : result.steps) {
      table.add(TextTable::Row{step.name, step.side} + distribution_cells(step.samples));
    }
    text += fmt::format("{}: {}\n{}", printable(result.benchmark), name_of(result.status),
                        table.render(style));
  }
  return text;
}

View view_of(const std::string& benchmark) {
  static const std::map<std::string, View> kViews{
      {"connect", render_connect},     {"resource", render_resource}, {"latency", render_latency},
      {"bandwidth", render_bandwidth}, {"check", render_check},       {"startup", render_startup},
      {"mesh", render_mesh},           {"doctor", render_doctor},
  };
  const auto found = kViews.find(benchmark);
  return found == kViews.end() ? render_any : found->second;
}

}  // namespace

std::string render_tables(Results results, const Style& style) {
  std::string text;
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(), [&](const auto& result) {
      return result.benchmark != first->benchmark;
    });
    if (!text.empty()) text += '\n';
    text += view_of(first->benchmark)({first, last}, style);
    first = last;
  }
  return text;
}

}  // namespace rdmascope::report
