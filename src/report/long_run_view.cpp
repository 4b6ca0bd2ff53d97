#include "base/text.h"
#include "diagnosis/counter_meanings.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

// The longest few, in their order.
std::vector<result::Gap> longest_of(std::vector<result::Gap> gaps, size_t most) {
  std::ranges::stable_sort(gaps, std::greater(), &result::Gap::length_ns);
  gaps.resize(std::min(gaps.size(), most));
  std::ranges::stable_sort(gaps, {}, &result::Gap::start_ns);
  return gaps;
}

Blocks with_heading(const TextTable& table, double count, const char* noun,
                    const std::string& point) {
  const size_t shown = table.rows.size() - 1;
  if (shown == 0) return {};
  const auto all = static_cast<uint64_t>(std::clamp(count, 0.0, 1e18));
  return Line() +
         Line{fmt::format(
             "{}{}{}", format_count(all, noun), point.empty() ? "" : " (" + point + ")",
             all > shown ? fmt::format(", of which these are the {} longest", shown) : "")} +
         table;
}

Blocks gaps_of(const Result& result, const std::string& point) {
  TextTable outages({"start", "seen by", "length", "down", "connecting again"}, 2);
  for (const result::Gap& outage : longest_of(result.details.outages, 20)) {
    outages.add({outage.start, outage.side.value_or("-"), format_time(outage.length_ns),
                 outage.down_ns ? time_text(outage.down_ns) : "to the end",
                 time_text(outage.reconnect_ns)});
  }
  TextTable stalls({"start", "without a message for"});
  for (const result::Gap& stall : longest_of(result.details.stalls, 5))
    stalls.add({stall.start, format_time(stall.length_ns)});
  return with_heading(outages, result.find(result::kOutages).value_or(0), "outage", point) +
         with_heading(stalls, result.find(result::kStalls).value_or(0), "stall", point);
}

}  // namespace

std::string troubles_text(const result::CountersBySide& counters) {
  Row listed;
  for (const auto& [side, moved] : counters) {
    for (const auto& [name, count] : diagnosis::troubles_among(moved))
      listed.push_back(fmt::format("{} {} +{}", side, name, format_count(count)));
  }
  return join_names(listed);
}

Line interval_view(const Interval& interval, bool names_port) {
  const IntervalFigures& figures = interval.metrics;
  std::string line = fmt::format("{:>9.2f} s", static_cast<double>(interval.end_ns) / 1e9);
  if (names_port) line += fmt::format("  {:<10}", interval.device);
  if (figures.bytes_per_second)
    line += fmt::format("  {:>12}", figure_text(Unit::bytes_per_second, *figures.bytes_per_second));
  line +=
      fmt::format("  {:>11} messages/s",
                  figures.messages_per_second ? format_number(*figures.messages_per_second) : "-");
  for (const auto& [name, time] :
       {std::pair{"p50", figures.p50_ns}, {"p99", figures.p99_ns}, {"max", figures.max_ns}}) {
    if (time) line += fmt::format("  {} {:>7}", name, format_time(*time));
  }
  const std::string remarks =
      join_names({interval.is_down == true ? "down" : "",
                  interval.counters ? troubles_text(*interval.counters) : ""});
  return {remarks.empty() ? line : line + "  " + remarks};
}

Blocks gaps_view(Results results) {
  const PointNames names(results);
  Blocks blocks;
  for (const Result& whole : results) {
    if (!result::has_ports(whole)) blocks += gaps_of(whole, names.parameters(whole));
    for (const result::PortResult& port : result::ports_in(whole))
      blocks += gaps_of(port.result, join_names({names.parameters(whole), port.device}));
  }
  return blocks;
}

}  // namespace rdmascope::report
