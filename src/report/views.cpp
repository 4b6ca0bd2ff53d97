#include "report/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "benchmarks/bandwidth/metrics.h"
#include "benchmarks/check/metrics.h"
#include "benchmarks/connect/metrics.h"
#include "benchmarks/latency/metrics.h"
#include "benchmarks/registration/metrics.h"
#include "benchmarks/resource/metrics.h"
#include "benchmarks/startup/metrics.h"
#include "doctor/metrics.h"
#include "mesh/metrics.h"
#include "report/schemas.h"
#include "result/ports.h"

namespace rdmascope::report {
namespace {

using View = std::string (*)(Results, const Style&);

std::string render_plain(Results results, const Style& style) {
  std::string text;
  for (const Result& result : results) {
    text += fmt::format("{}: {}\n{}", printable(result.benchmark), name_of(result.status),
                        render_steps(result, "step", style));
    for (const Metric* metric : schema_of(result).declared->metrics) {
      const auto value = result.find(*metric);
      if (value) text += fmt::format("{}: {}\n", metric->name, figure_text(metric->unit, *value));
    }
  }
  return text;
}

View view_of(const Result& result) {
  static const std::map<const result::Declaration*, View> kViews{
      {&benchmarks::connect::kDeclared, render_connect},
      {&benchmarks::resource::kDeclared, render_resource},
      {&benchmarks::registration::kDeclared, render_registration},
      {&benchmarks::latency::kDeclared, render_latency},
      {&benchmarks::bandwidth::kDeclared, render_bandwidth},
      {&benchmarks::check::kDeclared, render_check},
      {&benchmarks::startup::kDeclared, render_startup},
      {&mesh::kDeclared, render_mesh},
      {&doctor::kDeclared, render_doctor}};
  if (result::has_ports(result)) return render_ports;
  const auto found = kViews.find(schema_of(result).declared);
  return found == kViews.end() ? render_plain : found->second;
}

std::string render_gpus(Results results, const Style& style) {
  constexpr size_t kMostListed = 64;
  constexpr std::array kKeys{"host",    "port",   "memory",       "name",
                             "address", "driver", "registration", "distance"};
  std::vector<TextTable::Row> rows;
  for (const Result& result : result::with_ports(results)) {
    for (const Json& gpu : result::gpus_in(result)) {
      TextTable::Row row;
      for (const char* key : kKeys) row.push_back(printable(gpu.value(key, "-")));
      if (rows.size() <= kMostListed) result::add_once(rows, std::move(row));
    }
  }
  if (rows.empty()) return "";
  if (rows.size() > kMostListed) return "\nThe JSON result lists the GPUs.\n";
  TextTable table({"host", "port", "GPU", "name", "address", "driver", "registration", "distance"},
                  kKeys.size());
  for (TextTable::Row& row : rows) table.add(std::move(row));
  return '\n' + table.render(style);
}

// Empty for a benchmark whose table has a column for the device.
std::string device_heading(const Result& result) {
  return view_of(result) == render_startup ? parameter_text(result, "device") : "";
}

}  // namespace

std::string render_steps(const Result& result, std::string heading, const Style& style) {
  TextTable table(TextTable::Row{std::move(heading), "side"} + distribution_headings(), 2);
  for (const Step& step : result.steps) {
    table.add(TextTable::Row{step.name, std::string(name_of(step.side))} +
              distribution_cells(step.samples));
  }
  return table.render(style);
}

std::string render_tables(Results results, const Style& style) {
  std::string text;
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(), [&](const auto& result) {
      return result.benchmark != first->benchmark || view_of(result) != view_of(*first) ||
             device_heading(result) != device_heading(*first);
    });
    if (!text.empty()) text += '\n';
    const auto is_beside_others = [&](const Result& other) {
      return other.benchmark == first->benchmark && device_heading(other) != device_heading(*first);
    };
    if ((last != results.end() && is_beside_others(*last)) ||
        (first != results.begin() && is_beside_others(*std::prev(first))))
      text += style.bold(printable("on " + device_heading(*first))) + '\n';
    text += view_of(*first)({first, last}, style) + render_gpus({first, last}, style) +
            render_gaps({first, last}, style) + render_profiles({first, last}, style);
    first = last;
  }
  return text;
}

}  // namespace rdmascope::report
