#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "diagnosis/counter_meanings.h"
#include "report/views.h"
#include "result/ports.h"
#include "result/timeline.h"

namespace rdmascope::report {
namespace {

std::string words_in(const Json& gap, const char* key) {
  const Json value = gap.value(key, Json());
  return value.is_string() ? printable(value.get<std::string>()) : "-";
}

std::string time_in(const Json& figures, const char* key) {
  const auto time = result::number_in(figures, key);
  return time ? format_time(*time) : "-";
}

// The longest few, in their order.
std::vector<Json> longest_of(std::vector<Json> gaps, size_t most) {
  const auto by = [](const char* key) {
    return [key](const Json& gap) { return gap[key].get<double>(); };
  };
  std::ranges::stable_sort(gaps, std::greater(), by("length_ns"));
  gaps.resize(std::min(gaps.size(), most));
  std::ranges::stable_sort(gaps, {}, by("start_ns"));
  return gaps;
}

std::string heading_of(const Result& result, const result::Metric& count, const char* noun,
                       const std::string& point, size_t shown) {
  const auto all = static_cast<uint64_t>(std::clamp(result.find(count).value_or(0), 0.0, 1e18));
  return printable_lines(
      fmt::format("\n{}{}{}\n", format_count(all, noun), point.empty() ? "" : " (" + point + ")",
                  all > shown ? fmt::format(", of which these are the {} longest", shown) : ""));
}

std::string render_outages(const Result& result, const std::string& point, const Style& style) {
  const std::vector<Json> outages = longest_of(gaps_in(result, result::kOutages), 20);
  if (outages.empty()) return "";
  TextTable table({"start", "seen by", "length", "down", "connecting again"}, 2);
  for (const Json& outage : outages) {
    table.add({words_in(outage, "start"), words_in(outage, "side"), time_in(outage, "length_ns"),
               outage.contains("down_ns") ? time_in(outage, "down_ns") : "to the end",
               time_in(outage, "reconnect_ns")});
  }
  return heading_of(result, result::kOutages, "outage", point, outages.size()) +
         table.render(style);
}

std::string render_stalls(const Result& result, const std::string& point, const Style& style) {
  const std::vector<Json> stalls = longest_of(gaps_in(result, result::kStalls), 5);
  if (stalls.empty()) return "";
  TextTable table({"start", "without a message for"});
  for (const Json& stall : stalls)
    table.add({words_in(stall, "start"), time_in(stall, "length_ns")});
  return heading_of(result, result::kStalls, "stall", point, stalls.size()) + table.render(style);
}

}  // namespace

std::string troubles_text(const Json& counters) {
  std::vector<std::string> listed;
  for (const auto& side : counters.items()) {
    for (const auto& [name, count] : diagnosis::troubles_among(side.value().get<host::Counters>()))
      listed.push_back(fmt::format("{} {} +{}", side.key(), name, format_count(count)));
  }
  return join_names(listed);
}

std::string render_interval(const Json& notice) {
  const Json& metrics = notice.at("metrics");
  std::string line = fmt::format("{:>9.2f} s", notice.value("end_ns", 0.0) / 1e9);
  if (notice.contains("is_one_of_several"))
    line += fmt::format("  {:<10}", notice.value("device", ""));
  if (const auto rate = result::number_in(metrics, "bytes_per_second"))
    line += fmt::format("  {:>12}", figure_text(Unit::bytes_per_second, *rate));
  const auto rate = result::number_in(metrics, "messages_per_second");
  line += fmt::format("  {:>11} messages/s", rate ? format_number(*rate) : "-");
  for (const std::string name : {"p50", "p99", "max"}) {
    if (const auto time = result::number_in(metrics, name + "_ns"))
      line += fmt::format("  {} {:>7}", name, format_time(*time));
  }
  const std::string remarks = join_names({notice.value("is_down", false) ? "down" : "",
                                          troubles_text(notice.value("counters", Json::object()))});
  return remarks.empty() ? line : line + "  " + remarks;
}

std::string render_gaps(Results results, const Style& style) {
  const PointNames names(results);
  std::string text;
  for (const Result& whole : results) {
    const auto add = [&](const Result& result, const std::string& port) {
      const std::string point = join_names({names.parameters(whole), port});
      text += render_outages(result, point, style) + render_stalls(result, point, style);
    };
    if (!result::has_ports(whole)) add(whole, "");
    for (const result::PortResult& port : result::ports_in(whole)) add(port.result, port.device);
  }
  return text;
}

}  // namespace rdmascope::report
