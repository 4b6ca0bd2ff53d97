#include <fmt/format.h>

#include "base/units.h"
#include "report/html/charts.h"
#include "result/ports.h"
#include "result/timeline.h"

namespace rdmascope::report::html {
namespace {

using result::Interval;

std::vector<Band> bands_of(const Result& result, const std::vector<Interval>& rows) {
  std::vector<Band> bands;
  const auto add_gaps = [&](const result::Metric& count, const std::string& noun, size_t colour) {
    for (const Json& gap : gaps_in(result, count)) {
      const double start = gap["start_ns"];
      const double length = gap["length_ns"];
      const std::string title =
          noun + " of " + format_time(length) + " at " + gap.value("start", "");
      bands.push_back(
          {start, start + length, noun, join_names({title, gap.value("error", "")}), colour});
    }
  };
  add_gaps(result::kStalls, "stall", 4);
  add_gaps(result::kOutages, "outage", 1);
  for (const Interval& row : rows) {
    const std::string moved = troubles_text(row.counters);
    if (moved.empty()) continue;
    bands.push_back({static_cast<double>(row.start_ns),
                     static_cast<double>(row.start_ns + row.length_ns), "counters moved", moved, 3,
                     /*is_strip=*/true});
  }
  return bands;
}

template <typename Figure>
Series series_of(std::string name, const std::vector<Interval>& rows, Figure Interval::*figure,
                 double factor = 1) {
  Series series{std::move(name)};
  for (const Interval& row : rows) {
    if (row.measured_ns == 0) continue;
    series.spots.push_back(
        {static_cast<double>(row.start_ns) + static_cast<double>(row.length_ns) / 2,
         static_cast<double>(row.*figure) * factor});
  }
  return series;
}

std::string draw_timeline(const Result& result, const std::string& name) {
  const std::vector<Interval> rows = result::Timeline::rows_in(result);
  if (rows.empty()) return "";
  const double bytes = mean_message_bytes(result);
  const bool are_joined = result.details["timeline"].value("intervals_in_a_row", 1) > 1;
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
  rate.series = {series_of(are_joined ? "mean" : "", rows, &Interval::messages_per_second, factor)};
  if (are_joined)
    rate.series.push_back(
        series_of("slowest interval", rows, &Interval::lowest_messages_per_second, factor));
  trips.title = join_names(
      {are_joined ? "Round trips in the worst intervals" : "Round trips over time", name});
  trips.y = axis_for(Unit::nanoseconds, true);
  trips.series = {series_of("p50", rows, &Interval::p50_ns),
                  series_of("p99", rows, &Interval::p99_ns),
                  series_of("max", rows, &Interval::max_ns)};
  return draw(rate, {""}) + draw(trips, {""});
}

}  // namespace

std::string draw_timelines(const Subject& subject) {
  constexpr size_t kMostDrawn = 32;
  std::string text;
  size_t drawn = 0;
  for (size_t run = 0; run < subject.results.size(); ++run) {
    for (const Result& whole : subject.results[run]) {
      const auto add = [&](const Result& result, const std::string& port) {
        if (!result.details.contains("timeline") || ++drawn > kMostDrawn) return;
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
