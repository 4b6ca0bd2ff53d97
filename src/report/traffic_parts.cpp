#include "report/traffic_parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "traffic/metrics.h"

namespace rdmascope::report {

std::string count_text(const result::Result& result, const Metric& metric) {
  const Json value = result.metrics.value(std::string(metric.name), Json());
  return value.is_number_integer() && value >= 0 ? format_count(value.get<uint64_t>()) : "-";
}

std::string factor_text(const result::Result& result, const Metric& metric) {
  const auto ratio = result.find(metric);
  return ratio ? format_number(*ratio) + "×" : "-";
}

std::string percent_text(double fraction) { return format_number(100 * fraction) + "%"; }

PointColumns::PointColumns(Results results)
    : repeats_(std::ranges::any_of(results, [](const auto& one) { return one.repetition > 0; })),
      shows_status_(std::ranges::any_of(
          results, [](const auto& one) { return one.status != result::Status::ok; })) {
  const std::vector<std::string> varying = varying_parameters(results);
  for (const std::string& key : varying) {
    // These follow from the others, so they tell no two rows apart.
    if (key != "warmup" && std::ranges::count(traffic::kProbed, key) == 0) keys_.push_back(key);
  }
  if (keys_.empty()) keys_ = varying;
  headings_ = keys_;
  if (repeats_) headings_.emplace_back("run");
  if (shows_status_) headings_.emplace_back("status");
}

TextTable::Row PointColumns::cells(const result::Result& result) const {
  TextTable::Row cells;
  for (const std::string& key : keys_) cells.push_back(parameter_text(result, key));
  if (repeats_) cells.push_back(std::to_string(result.repetition + 1));
  if (shows_status_) cells.emplace_back(name_of(result.status));
  return cells;
}

std::string traffic_title(Results results, bool shows_queue, const Style& style) {
  const result::Result& first = results.front();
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
  const auto add_if = [&](const std::string& key, std::string_view value, std::string words) {
    if (shared(key) == value) parts.push_back(std::move(words));
  };
  if (!shared("op").empty()) {
    parts.push_back(in_capitals(shared("op")) + " over " + in_capitals(shared("qp_type")));
  }
  add_if("stream", "true", "streamed");
  add_if("bidirectional", "true", "both ways");
  add("size", "", "");
  add("rate", "", " a second");
  add("qps", "", shared("qps") == "1" ? " QP" : " QPs");
  if (shared("threads") != "1") add("threads", "", " threads");
  if (shows_queue) {
    add("depth", "depth ", "");
    add("batch", "batch ", "");
    add("signal_every", "signal every ", "");
  }
  if (shared("inline") != "0 B") add("inline", "inline ", "");
  add_if("srq", "true", "SRQ");
  add_if("wait", "event", "events");
  add_if("join", "cm", "rdma_cm");
  add_if("verify", "true", "verified");
  return style.bold(
             wrap(printable(fmt::format("{}: {}", first.benchmark, fmt::join(parts, ", "))), 2)) +
         '\n';
}

}  // namespace rdmascope::report
