#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/html/charts.h"

namespace rdmascope::report::html {
namespace {

// The spots of a list in `details`, of the point's first measured repetition.
std::vector<Spot> spots_in(const RunPoint& point, const char* list, const std::string& x,
                           const std::string& y) {
  std::vector<Spot> spots;
  const Json::json_pointer x_path(x);
  const Json::json_pointer y_path(y);
  for (const Json& entry : point.example().details.value(list, Json::array())) {
    if (entry.contains(x_path) && entry.contains(y_path))
      spots.push_back({entry[x_path], entry[y_path]});
  }
  if (spots.size() < 2) spots.clear();
  return spots;
}

std::string draw_population(const Subject& subject, const std::string& step) {
  LineChart chart{step + " p50 against population",
                  axis_for(Unit::count, true, "objects alive, at most"),
                  axis_for(Unit::nanoseconds, true)};
  for (const RunPoint& point : subject.points) {
    chart.series.push_back({subject.names.parameters(point.example()), point.run,
                            spots_in(point, "population", "/last", "/" + step + "/p50_ns")});
  }
  return draw(chart, subject.run_names);
}

std::string draw_rate_curve(const Subject& subject) {
  LineChart chart{"full_connect against the offered rate",
                  axis_for(Unit::per_second, false, "connections offered"),
                  axis_for(Unit::nanoseconds, true)};
  for (const RunPoint& point : subject.points) {
    for (const std::string statistic : {"p50", "p99"}) {
      chart.series.push_back({join_names({subject.names.parameters(point.example()), statistic}),
                              point.run,
                              spots_in(point, "curve", "/rate", "/" + statistic + "_ns")});
    }
  }
  return draw(chart, subject.run_names);
}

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

std::string draw_curves(const Subject& subject) {
  return draw_population(subject, "create") + draw_population(subject, "destroy") +
         draw_rate_curve(subject);
}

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
