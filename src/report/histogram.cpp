#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "catalog/schemas.h"
#include "report/formats.h"
#include "report/views.h"
#include "result/point.h"

namespace rdmascope::report {
namespace {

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
