#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/bandwidth/metrics.h"
#include "report/views.h"

namespace rdmascope::report {

std::string count_text(const Result& result, const Metric& metric) {
  const Json value = result.metrics.value(std::string(metric.name), Json());
  return value.is_number_integer() && value >= 0 ? format_count(value.get<uint64_t>()) : "-";
}

std::string factor_text(const Result& result, const Metric& metric) {
  const auto ratio = result.find(metric);
  return ratio ? format_number(*ratio) + "×" : "-";
}

std::string percent_text(double fraction) { return format_number(100 * fraction) + "%"; }

std::vector<std::string> point_keys(Results results) {
  const std::vector<std::string> varying = varying_parameters(results);
  // These mostly follow from the others. Each is shown only where it tells more rows apart.
  std::vector<std::string> following{"depth", "batch", "working_set", "warmup"};
  following.insert(following.end(), traffic::kProbed.begin(), traffic::kProbed.end());
  std::vector<std::string> keys = varying;
  std::erase_if(keys,
                [&](const std::string& key) { return std::ranges::count(following, key) > 0; });
  const auto distinct_rows = [&] {
    std::set<TextTable::Row> rows;
    for (const Result& result : results) rows.insert(parameter_cells(result, keys));
    return rows.size();
  };
  for (const std::string& key : following) {
    if (std::ranges::count(varying, key) == 0) continue;
    const size_t without = distinct_rows();
    keys.push_back(key);
    if (distinct_rows() == without) keys.pop_back();
  }
  return keys;
}

double mean_message_bytes(const Result& result) {
  const double messages = result.find(kMessages).value_or(0);
  return messages > 0 ? result.find(benchmarks::bandwidth::kBytes).value_or(0) / messages : 0;
}

std::string render_points(Results results, const TextTable::Row& headings, size_t text_columns,
                          const CellsOf& cells_of, const Style& style) {
  const bool repeats = std::ranges::any_of(results, [](auto& one) { return one.repetition > 0; });
  const bool all_ok =
      std::ranges::count(results, Status::ok, &Result::status) == std::ssize(results);
  const std::vector<std::string> keys = point_keys(results);
  TextTable::Row labels = keys;
  if (repeats) labels.emplace_back("run");
  if (!all_ok) labels.emplace_back("status");
  TextTable table(labels + headings, labels.size() + text_columns);
  for (const Result& result : results) {
    TextTable::Row row = parameter_cells(result, keys);
    if (repeats) row.push_back(std::to_string(result.repetition + 1));
    if (!all_ok) row.emplace_back(name_of(result.status));
    if (const TextTable::Row cells = cells_of(result); !cells.empty()) table.add(row + cells);
  }
  return table.render(style);
}

std::string render_churn(Results results, const Metric& ratio, const TextTable::Row& headings,
                         const CellsOf& cells_of, const Style& style) {
  if (std::ranges::none_of(results, [&](const Result& one) { return one.has(ratio); })) return "";
  const auto with_churn = [&](const Result& result) {
    const TextTable::Row churn{parameter_text(result, "churn"),
                               format_number(result.find(traffic::kChurnPerSecond).value_or(0))};
    const TextTable::Row cells = cells_of(result);
    return cells.empty() ? cells : churn + cells;
  };
  return '\n' + render_points(results, TextTable::Row{"under churn of", "cycles/s"} + headings, 1,
                              with_churn, style);
}

std::string traffic_title(Results results, bool shows_queue, const Style& style) {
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
    parts.push_back(in_capitals(shared("op")) + " over " + in_capitals(shared("qp_type")));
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
  if (!first.parameters.contains("flow_label_step")) add("flow_label", "flow label ", "");
  add("load", "beside a load of ", "");
  if (!shared("memory").empty() && !shared("peer_memory").empty())
    parts.push_back(shared("memory") + " memory to " + shared("peer_memory"));
  if (shared("inline") != "0 B") add("inline", "inline ", "");
  if (shared("post") == "builder") parts.emplace_back("ibv_wr_*");
  if (shared("srq") == "true") parts.emplace_back("SRQ");
  if (shared("wait") == "event") parts.emplace_back("events");
  if (shared("join") == "cm") parts.emplace_back("rdma_cm");
  if (shared("no_relaxed_ordering") == "true") parts.emplace_back("no relaxed ordering");
  if (shared("verify") == "true") parts.emplace_back("verified");
  return style.bold(
             wrap(printable(fmt::format("{}: {}", first.benchmark, fmt::join(parts, ", "))), 2)) +
         '\n';
}

}  // namespace rdmascope::report
