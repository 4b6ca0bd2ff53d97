#include <cmath>

#include "base/text.h"
#include "benchmarks/bandwidth.h"
#include "report/html/drawing.h"

namespace rdmascope::report::html {

// The charts of a figure against the time in a run.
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
  const auto [interval_ns, counts] = result.details.series.value_or(result::MessageSeries());
  const auto step = static_cast<double>(interval_ns);
  auto left = static_cast<double>(result.elapsed_ns);
  Stretches intervals;
  for (const uint64_t messages : counts) {
    const double length = std::min(step, left);
    if (length > 0) intervals.push_back({0, length});
    if (!intervals.empty()) intervals.back().messages += static_cast<double>(messages);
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
  const double size =
      result::number_in(result.parameters, "size").value_or(mean_message_bytes(result));
  std::vector<Spot> spots;
  double start = 0;
  for (const Stretch& interval : without_spikes(intervals_of(result), link_ceiling(result))) {
    spots.push_back({start + interval.length_ns / 2, interval.rate() * size});
    start += interval.length_ns;
  }
  return spots;
}

using result::TimelineRow;

std::vector<Band> bands_of(const Result& result, const std::vector<TimelineRow>& rows) {
  std::vector<Band> bands;
  const auto add_gaps = [&](const std::vector<result::Gap>& gaps, const std::string& noun,
                            size_t colour) {
    for (const result::Gap& gap : gaps) {
      const auto start = static_cast<double>(gap.start_ns);
      const std::string text =
          fmt::format("{} of {} at {}", noun, format_time(gap.length_ns), gap.start);
      bands.push_back({start, start + static_cast<double>(gap.length_ns), noun,
                       join_names({text, gap.error.value_or("")}), colour});
    }
  };
  add_gaps(result.details.stalls, "stall", 4);
  add_gaps(result.details.outages, "outage", 1);
  for (const TimelineRow& row : rows) {
    const std::string moved = troubles_text(row.counters);
    if (moved.empty()) continue;
    bands.push_back({static_cast<double>(row.start_ns),
                     static_cast<double>(row.start_ns + row.length_ns), "counters moved", moved, 3,
                     /*is_strip=*/true});
  }
  return bands;
}

template <typename Figure>
Curve curve_of(std::string name, const std::vector<TimelineRow>& rows, Figure TimelineRow::*figure,
               double factor = 1) {
  Curve curve{std::move(name)};
  for (const TimelineRow& row : rows) {
    if (!row.measured_ns) continue;
    curve.spots.push_back(
        {static_cast<double>(row.start_ns) + static_cast<double>(row.length_ns) / 2,
         static_cast<double>((row.*figure).value_or(0)) * factor});
  }
  return curve;
}

std::string draw_timeline(const Result& result, const std::string& name) {
  const auto [intervals_in_a_row, rows] = result.details.timeline.value_or(result::Timeline());
  if (rows.empty()) return "";
  const double bytes = mean_message_bytes(result);
  const bool are_joined = intervals_in_a_row > 1;
  LineChart rate{join_names({bytes > 0 ? "Bandwidth over time" : "Messages over time", name}),
                 axis_for(Unit::nanoseconds, false, "time"),
                 axis_for(bytes > 0 ? Unit::bytes_per_second : Unit::per_second, false)};
  rate.x.unit = rows.back().start_ns > nanoseconds(5h)     ? 3600e9
                : rows.back().start_ns > nanoseconds(5min) ? 60e9
                                                           : 1;
  if (rate.x.unit > 1) {
    rate.x.text = [unit = rate.x.unit](double time) {
      return fmt::format("{:.4g} {}", time / unit, unit > 60e9 ? "h" : "min");
    };
  }
  rate.bands = bands_of(result, rows);
  LineChart trips = rate;
  const double factor = bytes > 0 ? bytes : 1;
  rate.curves = {
      curve_of(are_joined ? "mean" : "", rows, &TimelineRow::messages_per_second, factor)};
  if (are_joined)
    rate.curves.push_back(
        curve_of("slowest interval", rows, &TimelineRow::lowest_messages_per_second, factor));
  trips.title = join_names(
      {are_joined ? "Round trips in the worst intervals" : "Round trips over time", name});
  trips.y = axis_for(Unit::nanoseconds, true);
  trips.curves = {curve_of("p50", rows, &TimelineRow::p50_ns),
                  curve_of("p99", rows, &TimelineRow::p99_ns),
                  curve_of("max", rows, &TimelineRow::max_ns)};
  return draw(rate, {""}) + draw(trips, {""});
}

}  // namespace

std::string draw_series_over_time(const Subject& subject) {
  LineChart chart{"Bandwidth through the run", axis_for(Unit::nanoseconds, false, "time"),
                  axis_for(Unit::bytes_per_second, false)};
  for (const RunPoint& point : subject.points) {
    const std::string name = subject.names.parameters(point.example());
    chart.curves.push_back({name, point.run, rates_through(point.example())});
    for (const result::PortResult& port : result::ports_in(point.example()))
      chart.curves.push_back(
          {join_names({name, port.device}), point.run, rates_through(port.result)});
  }
  return draw(chart, subject.run_names);
}

std::string draw_timelines(const Subject& subject) {
  constexpr size_t kMostDrawn = 32;
  std::string text;
  size_t drawn = 0;
  for (size_t run = 0; run < subject.results.size(); ++run) {
    for (const Result& whole : subject.results[run]) {
      const auto add = [&](const Result& result, const std::string& port) {
        if (!result.details.timeline || ++drawn > kMostDrawn) return;
        text += draw_timeline(
            result,
            join_names({subject.results.size() > 1 ? subject.run_names[run] : "",
                        subject.names.parameters(whole), port,
                        whole.repetition > 0 ? fmt::format("run {}", whole.repetition + 1) : ""}));
      };
      if (!result::has_ports(whole)) add(whole, "");
      for (const result::PortResult& port : result::ports_in(whole)) add(port.result, port.device);
    }
  }
  return drawn > kMostDrawn
             ? text + fmt::format("<p>Only the first {} timelines are drawn.</p>\n", kMostDrawn)
             : text;
}

}  // namespace rdmascope::report::html
