#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/traffic_view.h"
#include "report/traffic_view_parts.h"

namespace rdmascope::report {
namespace {

std::optional<double> cycle_rate(const result::Result& result, const std::string& side) {
  return traffic::number_in(result.metrics, side + "_cycles_per_second");
}

TextTable::Row timing_cells(const result::Result& result, const result::Step* step) {
  if (step == nullptr) return distribution_cells({});
  TextTable::Row cells = distribution_cells(step->samples);
  const auto rate = cycle_rate(result, step->side);
  if (!rate) return cells;
  const stats::Distribution& samples = step->samples;
  const auto at = [&](double percent) { return static_cast<double>(samples.percentile(percent)); };
  const std::array times{samples.mean(), at(50),   at(90),
                         at(99),         at(99.9), static_cast<double>(samples.max)};
  for (size_t index = 0; index < times.size(); ++index) {
    std::string& cell = cells.at(index + 1);
    if (cell != "-") cell = format_number(times.at(index) * *rate / 1e9) + " cyc";
  }
  return cells;
}

std::string step_label(std::string name) {
  if (name == "churn") return "one cycle of churn";
  if (name.starts_with("churned_")) name = name.substr(8) + ", under churn";
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string render_peers(const result::Result& result, const Style& style) {
  if (!result.details.contains("peer_1")) return "";
  const bool is_stream = result.find_step("round_trip") == nullptr;
  TextTable table(
      {is_stream ? "arrival gap at" : "round trip to", "count", "mean", "p50", "p99", "max"});
  for (const auto& entry : result.details.items()) {
    const Json& peer = entry.value();
    if (!entry.key().starts_with("peer_") || !peer.is_object()) continue;
    const Json name = peer.value("peer", Json());
    TextTable::Row row{name.is_string() ? name.get<std::string>() : "",
                       format_number(traffic::number_in(peer, "count").value_or(0))};
    for (const char* key : {"mean_ns", "p50_ns", "p99_ns", "max_ns"}) {
      row.push_back(format_time(traffic::number_in(peer, key).value_or(0)));
    }
    table.add(std::move(row));
  }
  return '\n' + table.render(style);
}

std::string render_one_latency(const result::Result& result, const Style& style) {
  if (result.steps.empty())
    return fmt::format("{}: nothing was measured\n", name_of(result.status));
  TextTable table(TextTable::Row{"step"} + distribution_headings());
  for (const result::Step& step : result.steps) {
    table.add(TextTable::Row{step_label(step.name)} + timing_cells(result, &step));
  }
  std::string text = table.render(style) + render_peers(result, style) + '\n';
  text += fmt::format("{} {} in {}", traffic::count_text(result, "messages"),
                      result.find_step("round_trip") != nullptr ? "round trips" : "messages",
                      format_time(result.elapsed_ns));
  if (traffic::number_in(result.metrics, "lost") > 0) {
    text += fmt::format(", {} lost", traffic::count_text(result, "lost"));
  }
  if (const auto half = traffic::number_in(result.metrics, "one_way_estimate_ns")) {
    text += fmt::format("; one-way estimate {} (half the median)", format_time(*half));
  }
  return text + '\n';
}

std::string render_sweep(Results results, const std::string& name, const std::string& side,
                         const Style& style) {
  const auto has_step = [&](const auto& result) { return result.find_step(name, side) != nullptr; };
  if (std::ranges::none_of(results, has_step)) return "";
  const traffic::Points points(results);
  TextTable table(points.headings() + distribution_headings(), points.columns());
  for (const result::Result& result : results) {
    table.add(points.cells(result) + timing_cells(result, result.find_step(name, side)));
  }
  return '\n' + step_label(name) + '\n' + table.render(style);
}

std::string render_latency_churn(Results results, const Style& style) {
  const auto has_ratios = [](const auto& result) {
    return result.metrics.contains("churn_p50_ratio");
  };
  if (std::ranges::none_of(results, has_ratios)) return "";
  const traffic::Points points(results);
  TextTable table(
      points.headings() + TextTable::Row{"under churn of", "cycles/s", "mean", "p50", "p99"},
      points.columns() + 1);
  for (const result::Result& result : results) {
    table.add(points.cells(result) +
              TextTable::Row{
                  parameter_text(result, "churn"),
                  format_number(traffic::number_in(result.metrics, "churn_per_second").value_or(0)),
                  traffic::ratio_text(result, "churn_mean_ratio"),
                  traffic::ratio_text(result, "churn_p50_ratio"),
                  traffic::ratio_text(result, "churn_p99_ratio")});
  }
  return '\n' + table.render(style);
}

}  // namespace

std::string render_latency(Results results, const Style& style) {
  std::string text = traffic::title_of(results, style);
  if (results.size() == 1) {
    text += '\n' + render_one_latency(results.front(), style);
  } else {
    text += render_sweep(results, "round_trip", "client", style) +
            render_sweep(results, "post", "client", style) +
            render_sweep(results, "arrival_gap", "server", style);
  }
  return text + render_latency_churn(results, style);
}

}  // namespace rdmascope::report
