#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "benchmarks/bandwidth/metrics.h"
#include "benchmarks/check/metrics.h"
#include "report/schemas.h"
#include "report/views.h"
#include "result/ports.h"

namespace rdmascope::report {
namespace {

struct PortColumn {
  std::string heading;
  result::Figure figure;
};

std::vector<PortColumn> port_columns(Results results) {
  using result::Figure;
  using enum result::Statistic;
  namespace bandwidth = benchmarks::bandwidth;
  const std::string_view step = schema_of(results.front()).declared->principal_step;
  std::vector<PortColumn> columns{{"bandwidth", Figure::of(bandwidth::kBytesPerSecond)},
                                  {"of link", Figure::of(bandwidth::kLinkFraction)},
                                  {"p50", Figure::of(step, Side::client, p50)},
                                  {"p99", Figure::of(step, Side::client, p99)},
                                  {"max", Figure::of(step, Side::client, max)},
                                  {"messages", Figure::of(bandwidth::kMessagesPerSecond)},
                                  {"lost", Figure::of(traffic::kLost)},
                                  {"completed", Figure::of(kCompleted)},
                                  {"failed", Figure::of(kFailed)},
                                  {"corrupt", Figure::of(benchmarks::check::kCorrupt)}};
  const std::vector<Result> all = result::with_ports(results);
  std::erase_if(columns, [&](const PortColumn& column) {
    return std::ranges::none_of(
        all, [&](const Result& one) { return column.figure.in(one).has_value(); });
  });
  return columns;
}

TextTable::Row port_cells(const result::PortResult& port, const std::vector<PortColumn>& columns) {
  const Result& result = port.result;
  const double line_rate = port.link_bits_per_second;
  TextTable::Row cells{port.device, port.peer_device, std::string(name_of(result.status)),
                       line_rate > 0 ? fmt::format("{:g} Gb/s", line_rate / 1e9) : "-"};
  for (const auto& [heading, figure] : columns) {
    const Step* step = result.find_step(figure.name);
    const bool has_too_few = figure.statistic && step != nullptr &&
                             step->samples.count < fewest_samples(*figure.statistic, 1);
    const auto value = has_too_few ? std::nullopt : figure.in(result);
    cells.push_back(value ? figure_text(figure.unit, *value) : "-");
  }
  return cells;
}

std::string render_port_culprits(Results results, const Style& style) {
  const PointNames names(results);
  std::set<std::string> seen;
  std::string text;
  for (const Result& result : results) {
    for (const Json& culprit : result.details.value("culprits", Json::array())) {
      if (!seen.insert(culprit.value("names", Json()).dump() + culprit.value("problem", "")).second)
        continue;
      const std::string point = names.parameters(result);
      text += style.bold(wrap(
                  printable(culprit.value("text", "") + (point.empty() ? "" : " (" + point + ")")),
                  0)) +
              '\n';
    }
  }
  return text.empty() ? text : '\n' + text;
}

}  // namespace

std::string render_ports(Results results, const Style& style) {
  const bool repeats = std::ranges::any_of(results, [](auto& one) { return one.repetition > 0; });
  const std::vector<PortColumn> columns = port_columns(results);
  const std::vector<std::string> keys = point_keys(results);
  TextTable::Row headings = keys + TextTable::Row(repeats ? 1 : 0, "run") +
                            TextTable::Row{"port", "peer's port", "status"};
  const size_t text_columns = headings.size();
  headings.emplace_back("line rate");
  for (const PortColumn& column : columns) headings.push_back(column.heading);
  TextTable table(headings, text_columns);
  for (const Result& whole : results) {
    TextTable::Row labels = parameter_cells(whole, keys);
    if (repeats) labels.push_back(std::to_string(whole.repetition + 1));
    double line_rates = 0;
    for (const result::PortResult& port : result::ports_in(whole)) {
      table.add(labels + port_cells(port, columns));
      labels = TextTable::Row(labels.size());
      line_rates += port.link_bits_per_second;
    }
    table.add(labels + port_cells({"total", "", line_rates, whole}, columns), true);
  }
  return traffic_title(results, /*shows_queue=*/false, style) + '\n' + table.render(style) +
         render_port_culprits(results, style);
}

}  // namespace rdmascope::report
