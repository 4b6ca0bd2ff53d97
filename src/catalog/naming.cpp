#include "catalog/naming.h"

#include <cmath>

#include "base/text.h"
#include "catalog/schemas.h"

namespace rdmascope {
namespace {

// The tables show these as a plain number of bytes.
constexpr std::array kSizesWithoutUnit{"private_data", "memlock", "align"};

std::vector<std::string> parameter_keys(Results results) {
  std::vector<std::string> keys;
  for (const Result& result : results) {
    for (const auto& parameter : result.parameters.items()) result::add_once(keys, parameter.key());
  }
  return keys;
}

size_t distinct_rows(Results results, const std::vector<std::string>& keys) {
  std::set<Row> rows;
  for (const Result& result : results) rows.insert(parameter_cells(result, keys));
  return rows.size();
}

// As few as will do: a parameter that only follows from the others is left out.
std::vector<std::string> telling_keys(Results results) {
  std::vector<std::string> candidates = parameter_keys(results);
  std::stable_partition(candidates.begin(), candidates.end(), [&](const std::string& key) {
    return std::ranges::none_of(
        results, [&](const Result& result) { return schema_of(result).incidental.contains(key); });
  });
  std::vector<std::string> keys;
  add_telling_keys(results, candidates, keys);
  return keys;
}

}  // namespace

std::vector<std::string> varying_parameters(Results results) {
  std::vector<std::string> keys = parameter_keys(results);
  std::erase_if(keys, [&](const std::string& key) {
    const auto lacks = [&](const Result& result) { return !result.parameters.contains(key); };
    const Json& first = std::ranges::find_if_not(results, lacks)->parameters[key];
    return std::ranges::all_of(
        results, [&](const Result& other) { return other.parameters.value(key, first) == first; });
  });
  std::vector<std::string> where;
  for (const char* key : result::kWhereKeys) {
    if (std::erase(keys, key) > 0) where.emplace_back(key);
  }
  add_telling_keys(results, where, keys);
  return keys;
}

std::string parameter_text(const Result& result, const std::string& key) {
  const Json value = result.parameters.value(key, Json());
  if (value.is_null()) return "";
  if (value.is_string()) return value;
  if (!value.is_number_integer()) return value.dump();
  const options::Type type = type_of_parameter(result, key);
  if (type == options::Type::duration) return format_duration(Duration(value.get<int64_t>()));
  const bool has_unit =
      type == options::Type::size && std::ranges::count(kSizesWithoutUnit, key) == 0;
  return has_unit ? format_size(value) : format_count(value);
}

Row parameter_cells(const Result& result, const std::vector<std::string>& keys) {
  Row cells;
  for (const std::string& key : keys) cells.push_back(parameter_text(result, key));
  return cells;
}

PointNames::PointNames(Results results) {
  std::map<std::string, std::vector<Result>> by_benchmark;
  for (const Result& result : results)
    by_benchmark[result.benchmark].push_back({result.benchmark, result.parameters});
  for (const auto& [benchmark, own] : by_benchmark) keys_[benchmark] = telling_keys(own);
}

std::string PointNames::parameters(const Result& result, const std::string& except) const {
  std::vector<std::string> pieces;
  for (const std::string& key : keys(result.benchmark)) {
    const std::string value = parameter_text(result, key);
    if (key == except || value.empty() || value == "false") continue;
    const bool is_time = type_of_parameter(result, key) == options::Type::duration;
    const std::string name = is_time || key == "run_name" ? key.substr(0, key.rfind('_')) : key;
    pieces.push_back(value == "true" ? name : fmt::format("{} {}", name, value));
  }
  return join_names(pieces);
}

std::string PointNames::full(const Result& result) const {
  return join_names({result.benchmark, parameters(result)});
}

std::string step_name(const std::string& step, Side side) {
  return side == Side::client ? step : "server " + step;
}

std::string figure_name(const result::Figure& figure) {
  const std::string name = step_name(figure.name, figure.side);
  return figure.statistic ? fmt::format("{} {}", name, label_of(*figure.statistic)) : name;
}

std::string figure_text(Unit unit, double value) {
  switch (unit) {
    case Unit::nanoseconds:
    case Unit::nanoseconds_per_gib: return format_time(value);
    case Unit::bytes_per_second: return format_number(value * 8e-9) + " Gb/s";
    case Unit::bits_per_second: return format_number(value * 1e-9) + " Gb/s";
    case Unit::per_second: return format_number(value) + " /s";
    case Unit::fraction: return format_number(100 * value) + "%";
    default: break;
  }
  const bool is_whole = value >= 0 && value < 1e18 && value == std::floor(value);
  return is_whole ? format_count(static_cast<uint64_t>(value)) : format_number(value);
}

void add_telling_keys(Results results, std::span<const std::string> candidates,
                      std::vector<std::string>& keys) {
  size_t told_apart = distinct_rows(results, keys);
  for (const std::string& candidate : candidates) {
    keys.push_back(candidate);
    const size_t with_it = distinct_rows(results, keys);
    if (with_it == std::exchange(told_apart, with_it)) keys.pop_back();
  }
}

std::string what_was_found(const result::PlanCheck& check) {
  if (check.worst) return figure_text(unit_of(check.metric.value_or("")), *check.worst);
  return check.wanted ? fmt::format("{} of {}", check.measured.value_or(0), *check.wanted) : "";
}

std::string change_text(const result::FigureComparison& entry) {
  return fmt::format("{} went from {} to {} (new/old {})", figure_name(entry.figure),
                     figure_text(entry.figure.unit, entry.old_value),
                     figure_text(entry.figure.unit, entry.new_value), ratio_text(entry.ratio));
}

std::string ratio_text(double ratio) {
  return ratio >= 0.1 && ratio < 10 ? fmt::format("{:.3f}", ratio) : format_number(ratio);
}

PointNames compared_point_names(const result::Comparison& comparison) {
  std::vector<Result> examples;
  examples.reserve(comparison.points.size());
  for (const result::PointComparison& point : comparison.points) examples.push_back(point.example);
  return PointNames(examples);
}

bool is_headline(const result::PointComparison& point, const result::Figure& figure) {
  const std::string_view principal = schema_of(point.example).measured->principal_step;
  return !figure.statistic || (figure.name == principal && figure.side == Side::client);
}

}  // namespace rdmascope
