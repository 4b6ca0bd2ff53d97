#include <fmt/ranges.h>

#include "base/text.h"
#include "benchmarks/bandwidth.h"
#include "benchmarks/check.h"
#include "catalog/schemas.h"
#include "diagnosis/suspicions.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

struct PortColumn {
  std::string heading;
  result::Figure figure;
};

std::vector<PortColumn> port_columns(Results results) {
  using result::Figure;
  using enum result::Statistic;
  namespace bandwidth = benchmarks::bandwidth;
  const std::string_view step = schema_of(results.front()).declared->principal_step;
  std::vector<PortColumn> columns{{"bandwidth", Figure::of(bandwidth::kBytesPerSecond)},
                                  {"of link", Figure::of(bandwidth::kLinkFraction)},
                                  {"p50", Figure::of(step, Side::client, p50)},
                                  {"p99", Figure::of(step, Side::client, p99)},
                                  {"max", Figure::of(step, Side::client, max)},
                                  {"messages", Figure::of(bandwidth::kMessagesPerSecond)},
                                  {"lost", Figure::of(traffic::kLost)},
                                  {"completed", Figure::of(kCompleted)},
                                  {"failed", Figure::of(kFailed)},
                                  {"corrupt", Figure::of(benchmarks::check::kCorrupt)}};
  const std::vector<Result> all = result::with_ports(results);
  std::erase_if(columns, [&](const PortColumn& column) {
    return std::ranges::none_of(
        all, [&](const Result& one) { return column.figure.in(one).has_value(); });
  });
  return columns;
}

Row port_cells(const result::PortResult& port, const std::vector<PortColumn>& columns) {
  const Result& result = port.result;
  const double line_rate = port.link_bits_per_second;
  Row cells{port.device, port.peer_device, std::string(name_of(result.status)),
            line_rate > 0 ? fmt::format("{:g} Gb/s", line_rate / 1e9) : "-"};
  for (const auto& [heading, figure] : columns) {
    const Step* step = result.find_step(figure.name);
    const bool has_too_few = figure.statistic && step != nullptr &&
                             step->samples.count < fewest_samples(*figure.statistic, 1);
    const auto value = has_too_few ? std::nullopt : figure.in(result);
    cells.push_back(value ? figure_text(figure.unit, *value) : "-");
  }
  return cells;
}

bool has_repetitions(Results results) {
  return std::ranges::any_of(results, [](const Result& one) { return one.repetition > 0; });
}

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

std::vector<std::string> point_keys(Results results) {
  // These mostly follow from the others. Each is shown only where it tells more rows apart.
  Row following = Row{"depth", "batch", "working_set", "warmup"} +
                  Row(traffic::kProbed.begin(), traffic::kProbed.end());
  std::vector<std::string> keys = varying_parameters(results);
  std::erase_if(following, [&](const std::string& key) { return std::erase(keys, key) == 0; });
  add_telling_keys(results, following, keys);
  return keys;
}

double mean_message_bytes(const Result& result) {
  const double messages = result.find(kMessages).value_or(0);
  return messages > 0 ? result.find(benchmarks::bandwidth::kBytes).value_or(0) / messages : 0;
}

TextTable points_table(Results results, const Row& headings, size_t text_columns,
                       const CellsOf& cells_of) {
  const bool repeats = has_repetitions(results);
  const bool all_ok =
      std::ranges::count(results, Status::ok, &Result::status) == std::ssize(results);
  const std::vector<std::string> keys = point_keys(results);
  Row labels = keys;
  if (repeats) labels.emplace_back("run");
  if (!all_ok) labels.emplace_back("status");
  TextTable table(labels + headings, labels.size() + text_columns);
  for (const Result& result : results) {
    Row row = parameter_cells(result, keys);
    if (repeats) row.push_back(std::to_string(result.repetition + 1));
    if (!all_ok) row.emplace_back(name_of(result.status));
    if (const Row cells = cells_of(result); !cells.empty()) table.add(row + cells);
  }
  return table;
}

Blocks churn_view(Results results, const Metric& ratio, const Row& headings,
                  const CellsOf& cells_of) {
  if (std::ranges::none_of(results, [&](const Result& one) { return one.has(ratio); })) return {};
  const auto with_churn = [&](const Result& result) {
    const Row churn{parameter_text(result, "churn"),
                    format_number(result.find(traffic::kChurnPerSecond).value_or(0))};
    const Row cells = cells_of(result);
    return cells.empty() ? cells : churn + cells;
  };
  return Line() +
         points_table(results, Row{"under churn of", "cycles/s"} + headings, 1, with_churn);
}

Line traffic_title(Results results, bool shows_queue) {
  const Result& first = results.front();
  const std::vector<std::string> varying = varying_parameters(results);
  std::vector<std::string> parts;
  const auto shared = [&](const std::string& key) {
    return std::ranges::count(varying, key) == 0 ? parameter_text(first, key) : "";
  };
  const auto add = [&](const std::string& key, std::string_view before, std::string_view after) {
    if (const std::string value = shared(key); !value.empty()) {
      parts.push_back(fmt::format("{}{}{}", before, value, after));
    }
  };
  if (!shared("op").empty()) {
    parts.push_back(upper_case(shared("op")) + " over " + upper_case(shared("qp_type")));
  }
  add("mix", "", " over RC");
  if (shared("stream") == "true") parts.emplace_back("streamed");
  if (shared("bidirectional") == "true") parts.emplace_back("both ways");
  add("size", "", "");
  add("reply_size", "reply ", "");
  add("sge", "", " SGEs");
  add("rate", "", " a second");
  add("qps", "", shared("qps") == "1" ? " QP" : " QPs");
  if (shared("threads") != "1") add("threads", "", " threads");
  if (shows_queue) {
    add("depth", "depth ", "");
    add("batch", "batch ", "");
    add("signal_every", "signal every ", "");
  }
  add("regions", "", shared("regions") == "1" ? " region" : " regions");
  add("working_set", "working set ", "");
  if (shared("access") == "random") parts.emplace_back("at random");
  add("reads_in_flight", "", " in flight");
  if (parameter_text(first, "flow_label_step").empty()) add("flow_label", "flow label ", "");
  add("load", "beside a load of ", "");
  if (!shared("memory").empty() && !shared("peer_memory").empty())
    parts.push_back(shared("memory") + " memory to " + shared("peer_memory"));
  if (shared("inline") != "0 B") add("inline", "inline ", "");
  if (shared("post") == "builder") parts.emplace_back("ibv_wr_*");
  if (shared("ece") == "on") parts.emplace_back("ECE");
  if (shared("srq") == "true") parts.emplace_back("SRQ");
  if (shared("wait") == "event") parts.emplace_back("events");
  if (shared("join") == "cm") parts.emplace_back("rdma_cm");
  if (shared("no_relaxed_ordering") == "true") parts.emplace_back("no relaxed ordering");
  if (shared("verify") == "true") parts.emplace_back("verified");
  return title(fmt::format("{}: {}", first.benchmark, fmt::join(parts, ", ")), 2);
}

Blocks ports_view(Results results) {
  const bool repeats = has_repetitions(results);
  const std::vector<PortColumn> columns = port_columns(results);
  const std::vector<std::string> keys = point_keys(results);
  Row headings = keys + Row(repeats ? 1 : 0, "run") + Row{"port", "peer's port", "status"};
  const size_t text_columns = headings.size();
  headings.emplace_back("line rate");
  for (const PortColumn& column : columns) headings.push_back(column.heading);
  TextTable table(headings, text_columns);
  for (const Result& whole : results) {
    Row labels = parameter_cells(whole, keys);
    if (repeats) labels.push_back(std::to_string(whole.repetition + 1));
    double line_rates = 0;
    for (const result::PortResult& port : result::ports_in(whole)) {
      table.add(labels + port_cells(port, columns));
      labels = Row(labels.size());
      line_rates += port.link_bits_per_second;
    }
    table.add(labels + port_cells({"total", "", line_rates, whole}, columns), true);
  }
  return traffic_title(results, /*shows_queue=*/false) + Line() + table;
}

std::string check_text(const Result& result) {
  if (!result.has(kCompleted)) return "nothing was checked";
  return fmt::format("{} of {} connections, {} messages of {}, {} corrupt, in {}",
                     count_text(result, kCompleted), parameter_text(result, "connections"),
                     count_text(result, kMessages), parameter_text(result, "size"),
                     count_text(result, benchmarks::check::kCorrupt),
                     format_time(result.elapsed_ns));
}

Blocks check_view(Results results) {
  Blocks blocks;
  for (const Result& result : results) blocks += Line{"check: " + check_text(result)};
  return blocks;
}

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
