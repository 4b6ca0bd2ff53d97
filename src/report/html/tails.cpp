#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/html/charts.h"

namespace rdmascope::report::html {
namespace {

// x is "one sample in x is slower": 1 for the minimum, 2 for the median, 100 for p99.
std::vector<Spot> tail_of(const stats::Distribution& samples) {
  constexpr double kSpotsPerNine = 24;
  const auto count = static_cast<double>(samples.count);
  std::vector<Spot> spots;
  for (int index = 0; std::pow(10, index / kSpotsPerNine) < count; ++index) {
    const double one_in = std::pow(10, index / kSpotsPerNine);
    spots.push_back({one_in, static_cast<double>(samples.percentile(100 - 100 / one_in))});
  }
  spots.push_back({count, static_cast<double>(samples.max)});
  return spots;
}

std::string percentile_text(double one_in) {
  return one_in <= 1 ? "min"
                     : fmt::format("p{:.{}g}", 100 - 100 / one_in,
                                   std::max(2, static_cast<int>(std::ceil(std::log10(one_in)))));
}

}  // namespace

std::string draw_tails(const Subject& subject) {
  std::map<std::string, LineChart> charts;
  for (const RunPoint& point : subject.points) {
    for (const Step* step : schema_of(point.example()).main_steps(point.example())) {
      const stats::Distribution samples = point.merged(step->name, step->side);
      LineChart& chart = charts[step_name(step->name, step->side)];
      chart.series.push_back(
          {subject.names.parameters(point.example()), point.run, tail_of(samples)});
      if (chart.x.ticks.empty()) chart.x.ticks = {1, 2, 10};
      while (chart.x.ticks.back() < static_cast<double>(samples.count)) {
        chart.x.ticks.push_back(10 * chart.x.ticks.back());
      }
    }
  }
  std::string text;
  for (auto& [name, chart] : charts) {
    chart.title = "Distribution of " + name;
    chart.x = {"percentile", percentile_text, true, chart.x.ticks};
    chart.marks_spots = false;
    chart.y = axis_for(Unit::nanoseconds, true);
    text += draw(chart, subject.run_names);
  }
  return text;
}

}  // namespace rdmascope::report::html
