#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/latency.h"
#include "catalog/schemas.h"
#include "report/views.h"
#include "result/point.h"
#include "traffic/metrics.h"

namespace rdmascope::report {
namespace {

namespace latency = benchmarks::latency;

Row timing_cells(const Result& result, const Step* step) {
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

Blocks peers_view(const Result& result) {
  if (result.details.peer_times.size() < 2) return {};
  const bool is_stream = result.find_step(latency::kRoundTrip.name) == nullptr;
  TextTable table(
      {is_stream ? "arrival gap at" : "round trip to", "count", "mean", "p50", "p99", "max"});
  for (const result::PeerTimes& times : result.details.peer_times) {
    table.add({times.peer, format_count(times.count), format_time(times.mean_ns),
               format_time(times.p50_ns), format_time(times.p99_ns), format_time(times.max_ns)});
  }
  return Line() + table;
}

Blocks one_latency_view(const Result& result) {
  if (result.steps.empty()) return nothing_measured(result);
  TextTable table(Row{"step"} + distribution_headings());
  for (const Step& step : result.steps) {
    table.add(Row{step_label(step.name, step.side)} + timing_cells(result, &step));
  }
  std::string text = fmt::format(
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
  return table + peers_view(result) + Line() + Line{text};
}

Blocks sweep_view(Results results, std::string_view name, Side side) {
  const auto has_step = [&](const auto& result) { return result.find_step(name, side) != nullptr; };
  if (std::ranges::none_of(results, has_step)) return {};
  const bool shows_precision =
      name == latency::kRoundTrip.name && !parameter_text(results.front(), "precision").empty();
  const auto cells = [&](const Result& one) {
    const auto precision = one.find(traffic::kPrecision);
    return timing_cells(one, one.find_step(name, side)) +
           Row(shows_precision ? 1 : 0, precision ? precision_text(*precision) : "-");
  };
  return Line() + Line{step_label(name, side)} +
         points_table(results,
                      distribution_headings() + Row(shows_precision ? 1 : 0, "mean within"), 0,
                      cells);
}

Row slowdown_cells(const Result& result) {
  return {factor_text(result, latency::kChurnMeanRatio),
          factor_text(result, latency::kChurnP50Ratio),
          factor_text(result, latency::kChurnP99Ratio)};
}

Blocks load_view(Results results) {
  const auto cells = [](const Result& result) -> Row {
    const auto rate = result.find(traffic::kLoadBytesPerSecond);
    if (!rate) return {};
    return {
        figure_text(Unit::bytes_per_second, *rate), factor_text(result, latency::kLoadMeanRatio),
        factor_text(result, latency::kLoadP50Ratio), factor_text(result, latency::kLoadP99Ratio)};
  };
  if (std::ranges::all_of(results, &Row::empty, cells)) return {};
  return Line() + Line{"round trips under load, against the quiet ones"} +
         points_table(results, {"load", "mean", "p50", "p99"}, 0, cells);
}

constexpr size_t kMostHistogramRows = 16;
constexpr size_t kHistogramWidth = 50;

// Each row is the same number of the recorder's buckets, so its count is exact.
TextTable histogram_table(const stats::Distribution& samples) {
  const size_t first = stats::bucket_of(samples.buckets.begin()->first);
  const size_t last = stats::bucket_of(samples.buckets.rbegin()->first);
  const size_t per_row = (last - first) / kMostHistogramRows + 1;
  std::vector<uint64_t> counts((last - first) / per_row + 1);
  for (const auto& [low, count] : samples.buckets) {
    counts[(stats::bucket_of(low) - first) / per_row] += count;
  }
  const auto tallest = static_cast<double>(std::max<uint64_t>(std::ranges::max(counts), 1));
  TextTable table({"from", "count", "so far", ""}, 0);
  uint64_t so_far = 0;
  for (size_t row = 0; row < counts.size(); ++row) {
    so_far += counts[row];
    // Rounded down, so that only the last row says 100%.
    const double percent =
        std::floor(1e4 * static_cast<double>(so_far) / static_cast<double>(samples.count)) / 100;
    std::string bar = text_bar(static_cast<double>(counts[row]) / tallest, kHistogramWidth);
    bar.append(kHistogramWidth - display_width(bar), ' ');
    table.add({format_time(stats::bucket_low(first + row * per_row)), format_count(counts[row]),
               fmt::format("{:.2f}%", percent), bar});
  }
  return table;
}

}  // namespace

Blocks latency_view(Results results) {
  Blocks blocks = traffic_title(results, /*shows_queue=*/false);
  if (results.size() == 1) {
    blocks += Line() + one_latency_view(results.front());
  } else {
    blocks += sweep_view(results, latency::kRoundTrip.name, Side::client) +
              sweep_view(results, latency::kLoadedRoundTrip.name, Side::client) +
              sweep_view(results, latency::kPost.name, Side::client) +
              sweep_view(results, latency::kArrivalGap.name, Side::server);
  }
  return blocks + load_view(results) +
         churn_view(results, latency::kChurnP50Ratio, {"mean", "p50", "p99"}, slowdown_cells);
}

std::string text_bar(double share, size_t width) {
  static constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (!(share > 0)) return "";
  const auto eighths =
      static_cast<size_t>(std::ceil(std::min(share, 1.0) * static_cast<double>(8 * width)));
  std::string bar;
  for (size_t column = 0; column < eighths / 8; ++column) bar += "█";
  return bar + kEighths.at(eighths % 8);
}

Blocks histograms_view(Results results) {
  const std::vector<result::Point> points = result::points_of(results, schema_of);
  const PointNames names(results);
  Blocks blocks;
  std::map<std::string, bool> has_samples;  // by benchmark
  for (const result::Point& point : points) {
    bool& is_drawn = has_samples[point.example().benchmark];
    for (const Step* step : schema_of(point.example()).main_steps(point.example())) {
      const stats::Distribution samples = point.merged(step->name, step->side);
      if (samples.count == 0 || samples.buckets.empty()) continue;
      const std::string heading = fmt::format(
          "{}: {}, {} up to {}", names.full(point.example()), step_name(step->name, step->side),
          format_count(samples.count, "sample"), format_time(samples.max));
      blocks += Line() + title(heading) + histogram_table(samples);
      is_drawn = true;
    }
  }
  for (const auto& [benchmark, is_drawn] : has_samples) {
    if (is_drawn) continue;
    blocks +=
        Line() +
        paragraph(
            fmt::format(
                "--histogram has nothing to draw: this run of {} has no times of single operations",
                benchmark),
            0);
  }
  return blocks;
}

}  // namespace rdmascope::report
