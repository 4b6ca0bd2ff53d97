#include "report/naming.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.h"
#include "result/point.h"

namespace rdmascope::report {
namespace {

size_t distinct_under(const std::vector<const result::Result*>& results,
                      const std::vector<std::string>& keys) {
  std::set<std::vector<std::string>> distinct;
  for (const result::Result* result : results) {
    std::vector<std::string> values;
    values.reserve(keys.size());
    for (const std::string& key : keys) values.push_back(parameter_text(*result, key));
    distinct.insert(std::move(values));
  }
  return distinct.size();
}

// As few as will do: a parameter that only follows from the others is left out.
std::vector<std::string> telling_keys(const std::vector<const result::Result*>& results) {
  std::vector<std::string> candidates;
  for (const result::Result* result : results) {
    for (const auto& parameter : result->parameters.items()) {
      if (std::ranges::count(candidates, parameter.key()) == 0)
        candidates.push_back(parameter.key());
    }
  }
  std::stable_partition(candidates.begin(), candidates.end(), [&](const std::string& key) {
    return !result::is_local_or_probed(*results.front(), key);
  });
  std::vector<std::string> keys;
  size_t told_apart = 1;
  for (const std::string& candidate : candidates) {
    keys.push_back(candidate);
    const size_t distinct = distinct_under(results, keys);
    if (distinct == std::exchange(told_apart, distinct)) keys.pop_back();
  }
  return keys;
}

std::vector<const result::Result*> addresses_of(Results results) {
  std::vector<const result::Result*> addresses;
  for (const result::Result& result : results) addresses.push_back(&result);
  return addresses;
}

}  // namespace

PointNames::PointNames(Results results) : PointNames(addresses_of(results)) {}

PointNames::PointNames(const std::vector<const result::Result*>& results) {
  std::map<std::string, std::vector<const result::Result*>> by_benchmark;
  for (const result::Result* result : results) by_benchmark[result->benchmark].push_back(result);
  for (const auto& [benchmark, own] : by_benchmark) keys_[benchmark] = telling_keys(own);
}

std::string PointNames::parameters(const result::Result& result, const std::string& except) const {
  std::vector<std::string> pieces;
  for (const std::string& key : keys(result.benchmark)) {
    const std::string value = parameter_text(result, key);
    if (key == except || value.empty() || value == "false") continue;
    const std::string name = key.ends_with("_ns") ? key.substr(0, key.size() - 3) : key;
    pieces.push_back(value == "true" ? name : fmt::format("{} {}", name, value));
  }
  return join_names(pieces);
}

std::string PointNames::full(const result::Result& result) const {
  return join_names({result.benchmark, parameters(result)});
}

std::string step_name(const std::string& step, const std::string& side) {
  return side == "client" ? step : side + ' ' + step;
}

std::string figure_name(const result::Figure& figure) {
  if (figure.step.empty()) return figure.name;
  return step_name(figure.step, figure.side) + ' ' +
         (figure.name == "p999" ? "p99.9" : figure.name);
}

std::string figure_text(const std::string& key, double value) {
  if (result::is_time(key)) return format_time(value);
  if (key.ends_with("bytes_per_second")) return format_number(value * 8e-9) + " Gb/s";
  if (key.ends_with("bits_per_second")) return format_number(value * 1e-9) + " Gb/s";
  if (key.ends_with("_per_second")) return format_number(value) + " /s";
  const bool is_whole = value >= 0 && value < 1e18 && value == std::floor(value);
  return is_whole ? format_count(static_cast<uint64_t>(value)) : format_number(value);
}

std::string join_names(std::vector<std::string> pieces) {
  std::erase(pieces, "");
  return fmt::format("{}", fmt::join(pieces, ", "));
}

}  // namespace rdmascope::report
