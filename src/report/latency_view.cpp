#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "benchmarks/latency/metrics.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

namespace latency = benchmarks::latency;

TextTable::Row timing_cells(const Result& result, const Step* step) {
  if (step == nullptr) return distribution_cells({});
  const auto rate = result.find(step->side == Side::client ? latency::kClientCyclesPerSecond
                                                           : latency::kServerCyclesPerSecond);
  if (!rate) return distribution_cells(step->samples);
  return distribution_cells(
      step->samples, [&](double time) { return format_number(time * *rate / 1e9) + " cyc"; });
}

std::string step_label(std::string_view name, Side side) {
  const std::string_view declared = latency::kDeclared.step(name, side).label;
  std::string label(declared.empty() ? name : declared);
  std::ranges::replace(label, '_', ' ');
  return label;
}

std::string render_peers(const Result& result, const Style& style) {
  if (!result.details.contains("peer_1")) return "";
  const bool is_stream = result.find_step(latency::kRoundTrip.name) == nullptr;
  TextTable table(
      {is_stream ? "arrival gap at" : "round trip to", "count", "mean", "p50", "p99", "max"});
  for (const auto& entry : result.details.items()) {
    const Json& peer = entry.value();
    if (!entry.key().starts_with("peer_") || !peer.is_object()) continue;
    const Json name = peer.value("peer", Json());
    TextTable::Row row{name.is_string() ? name.get<std::string>() : "",
                       format_number(result::number_in(peer, "count").value_or(0))};
    for (const char* key : {"mean_ns", "p50_ns", "p99_ns", "max_ns"}) {
      row.push_back(format_time(result::number_in(peer, key).value_or(0)));
    }
    table.add(std::move(row));
  }
  return '\n' + table.render(style);
}

std::string render_one_latency(const Result& result, const Style& style) {
  if (result.steps.empty())
    return fmt::format("{}: nothing was measured\n", name_of(result.status));
  TextTable table(TextTable::Row{"step"} + distribution_headings());
  for (const Step& step : result.steps) {
    table.add(TextTable::Row{step_label(step.name, step.side)} + timing_cells(result, &step));
  }
  std::string text = table.render(style) + render_peers(result, style) + '\n';
  text += fmt::format(
      "{} {} in {}", count_text(result, kMessages),
      result.find_step(latency::kRoundTrip.name) != nullptr ? "round trips" : "messages",
      format_time(result.elapsed_ns));
  if (result.find(traffic::kLost) > 0) {
    text += fmt::format(", {} lost", count_text(result, traffic::kLost));
  }
  if (const auto precision = result.find(traffic::kPrecision))
    text += "; the mean is within " + precision_text(*precision);
  if (const auto half = result.find(latency::kOneWayEstimateNs)) {
    const bool is_paced = result.find_step(latency::kPostToReply.name) != nullptr;
    text += fmt::format("; one-way estimate {} (half the median{})", format_time(*half),
                        is_paced ? " post to reply" : "");
  }
  return text + '\n';
}

std::string render_sweep(Results results, std::string_view name, Side side, const Style& style) {
  const auto has_step = [&](const auto& result) { return result.find_step(name, side) != nullptr; };
  if (std::ranges::none_of(results, has_step)) return "";
  const bool shows_precision =
      name == latency::kRoundTrip.name && results.front().parameters.contains("precision");
  const auto cells = [&](const Result& one) {
    const auto precision = one.find(traffic::kPrecision);
    return timing_cells(one, one.find_step(name, side)) +
           TextTable::Row(shows_precision ? 1 : 0, precision ? precision_text(*precision) : "-");
  };
  return '\n' + step_label(name, side) + '\n' +
         render_points(
             results,
             distribution_headings() + TextTable::Row(shows_precision ? 1 : 0, "mean within"), 0,
             cells, style);
}

TextTable::Row slowdown_cells(const Result& result) {
  return {factor_text(result, latency::kChurnMeanRatio),
          factor_text(result, latency::kChurnP50Ratio),
          factor_text(result, latency::kChurnP99Ratio)};
}

std::string render_load(Results results, const Style& style) {
  const auto cells = [](const Result& result) -> TextTable::Row {
    const auto rate = result.find(traffic::kLoadBytesPerSecond);
    if (!rate) return {};
    return {
        figure_text(Unit::bytes_per_second, *rate), factor_text(result, latency::kLoadMeanRatio),
        factor_text(result, latency::kLoadP50Ratio), factor_text(result, latency::kLoadP99Ratio)};
  };
  if (std::ranges::all_of(results, &TextTable::Row::empty, cells)) return "";
  return "\nround trips under load, against the quiet ones\n" +
         render_points(results, {"load", "mean", "p50", "p99"}, 0, cells, style);
}

}  // namespace

std::string render_latency(Results results, const Style& style) {
  std::string text = traffic_title(results, /*shows_queue=*/false, style);
  if (results.size() == 1) {
    text += '\n' + render_one_latency(results.front(), style);
  } else {
    text += render_sweep(results, latency::kRoundTrip.name, Side::client, style) +
            render_sweep(results, latency::kLoadedRoundTrip.name, Side::client, style) +
            render_sweep(results, latency::kPost.name, Side::client, style) +
            render_sweep(results, latency::kArrivalGap.name, Side::server, style);
  }
  return text + render_load(results, style) +
         render_churn(results, latency::kChurnP50Ratio, {"mean", "p50", "p99"}, slowdown_cells,
                      style);
}

}  // namespace rdmascope::report
