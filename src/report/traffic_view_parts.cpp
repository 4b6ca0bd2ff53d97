#include "report/traffic_view_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::report::traffic {
namespace {

std::string in_capitals(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

bool is_shared(Results results, const std::string& key) {
  return std::ranges::count(varying_parameters(results), key) == 0;
}

}  // namespace

std::optional<double> number_in(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number()) return {};
  return found->get<double>();
}

std::string count_text(const result::Result& result, const std::string& metric) {
  const Json value = result.metrics.value(metric, Json());
  return value.is_number_integer() && value >= 0 ? format_count(value.get<uint64_t>()) : "-";
}

std::string ratio_text(const result::Result& result, const std::string& metric) {
  const auto ratio = number_in(result.metrics, metric);
  return ratio ? format_number(*ratio) + "×" : "-";
}

std::string percent_text(double fraction) { return format_number(100 * fraction) + "%"; }

Points::Points(Results results)
    : repeats_(std::ranges::any_of(results, [](const auto& one) { return one.repetition > 0; })),
      shows_status_(std::ranges::any_of(
          results, [](const auto& one) { return one.status != result::Status::ok; })) {
  // These follow from the others, so they tell no two rows apart.
  constexpr std::array kDerived{"warmup",       "depth",  "batch",
                                "signal_every", "inline", "receive_depth"};
  const std::vector<std::string> varying = varying_parameters(results);
  for (const std::string& key : varying) {
    if (std::ranges::count(kDerived, key) == 0) keys_.push_back(key);
  }
  if (keys_.empty()) keys_ = varying;
  headings_ = keys_;
  if (repeats_) headings_.emplace_back("run");
  if (shows_status_) headings_.emplace_back("status");
}

TextTable::Row Points::cells(const result::Result& result) const {
  TextTable::Row cells;
  for (const std::string& key : keys_) cells.push_back(parameter_text(result, key));
  if (repeats_) cells.push_back(std::to_string(result.repetition + 1));
  if (shows_status_) cells.emplace_back(name_of(result.status));
  return cells;
}

std::string title_of(Results results, const Style& style) {
  const result::Result& first = results.front();
  std::vector<std::string> parts;
  const auto shared = [&](const std::string& key) {
    return is_shared(results, key) ? parameter_text(first, key) : "";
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
  if (first.benchmark == "bandwidth") {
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

}  // namespace rdmascope::report::traffic
