#include <algorithm>
#include <cmath>

#include "benchmarks/bandwidth/metrics.h"
#include "report/html/charts.h"
#include "result/ports.h"

namespace rdmascope::report::html {
namespace {

// A message counts whole in one interval. With fewer, one more would move the rate by over 5%.
constexpr double kFewestMessages = 20;

struct Stretch {
  double messages = 0;
  double length_ns = 0;

  double rate() const { return messages * 1e9 / length_ns; }
  void take_in(const Stretch& next) {
    messages += next.messages;
    length_ns += next.length_ns;
  }
};

using Stretches = std::vector<Stretch>;

// The last one ends with the run.
Stretches intervals_of(const Result& result) {
  const Json series = result.details.value("series", Json::object());
  const double step = series.value("interval_ns", 0.0);
  auto left = static_cast<double>(result.elapsed_ns);
  Stretches intervals;
  for (const double messages : series.value("messages", std::vector<double>())) {
    const double length = std::min(step, left);
    if (length > 0) intervals.push_back({0, length});
    if (!intervals.empty()) intervals.back().messages += messages;
    left -= length;
  }
  return intervals;
}

// The messages a second that the link can carry; infinite if the result does not show that.
double link_ceiling(const Result& result) {
  const double share = result.find(benchmarks::bandwidth::kLinkFraction).value_or(0);
  if (share <= 0 || share > 1) return INFINITY;
  return result.find(benchmarks::bandwidth::kMessagesPerSecond).value_or(INFINITY) / share;
}

Stretches in_pairs(const Stretches& intervals) {
  Stretches longer((intervals.size() + 1) / 2);
  for (size_t index = 0; index < intervals.size(); ++index)
    longer[index / 2].take_in(intervals[index]);
  return longer;
}

// Joins intervals that are too short for what completes at once, which would show as spikes.
Stretches without_spikes(Stretches intervals, double ceiling) {
  while (intervals.size() > 1) {
    const auto whole = std::span(intervals).first(intervals.size() - 1);
    const Stretch busiest = std::ranges::max(whole, {}, &Stretch::rate);
    const Stretch last = intervals.back();
    const bool is_sliver = last.length_ns < busiest.length_ns / 2 &&
                           busiest.rate() * last.length_ns / 1e9 < kFewestMessages;
    if (busiest.rate() > ceiling || (busiest.messages < kFewestMessages && whole.size() > 8)) {
      intervals = in_pairs(intervals);
    } else if (last.rate() > ceiling || is_sliver) {
      intervals.pop_back();
      intervals.back().take_in(last);
    } else {
      break;
    }
  }
  return intervals;
}

// A spot in the middle of each interval.
std::vector<Spot> rates_through(const Result& result) {
  const double size = result.parameters.value("size", mean_message_bytes(result));
  std::vector<Spot> spots;
  double start = 0;
  for (const Stretch& interval : without_spikes(intervals_of(result), link_ceiling(result))) {
    spots.push_back({start + interval.length_ns / 2, interval.rate() * size});
    start += interval.length_ns;
  }
  return spots;
}

}  // namespace

std::string draw_series_over_time(const Subject& subject) {
  LineChart chart{"Bandwidth through the run", axis_for(Unit::nanoseconds, false, "time"),
                  axis_for(Unit::bytes_per_second, false)};
  for (const RunPoint& point : subject.points) {
    const std::string name = subject.names.parameters(point.example());
    chart.series.push_back({name, point.run, rates_through(point.example())});
    for (const result::PortResult& port : result::ports_in(point.example()))
      chart.series.push_back(
          {join_names({name, port.device}), point.run, rates_through(port.result)});
  }
  return draw(chart, subject.run_names);
}

}  // namespace rdmascope::report::html
