#include "app/plan/expectation.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "app/plan/entries.h"
#include "base/text.h"
#include "base/units.h"

namespace rdmascope::app::plan {
namespace {

using result::Figure;
using result::Relation;
using Units = std::map<std::string, double, std::less<>>;

// "p99.9" and "p99_ns" are "p999" and "p99".
std::vector<std::string> words_of_figure(std::string name) {
  if (const size_t at = name.find("p99.9"); at != std::string::npos) name.erase(at + 3, 1);
  std::vector<std::string> words = split(name, '.');
  if (const std::string& last = words.back(); last.ends_with("_ns")) {
    const std::string bare = last.substr(0, last.size() - 3);
    if (result::statistic_named(bare)) words.back() = bare;
  }
  return words;
}

// The last of `choices` are the statistics, after any other words that could stand there.
result::Statistic parse_statistic(const std::string& word, std::vector<std::string> choices,
                                  const std::string& complaint) {
  choices.insert(choices.end(), result::kStatisticNames.begin(), result::kStatisticNames.end());
  require_known(word, choices, complaint);
  return result::statistic_named(word).value_or(result::Statistic::p50);
}

// A metric, or a statistic of the principal step.
Figure parse_lone_word(const std::string& word, const Benchmark& benchmark) {
  const result::Declaration& declared = *benchmark.declared;
  std::vector<const result::Metric*> metrics = declared.metrics;
  metrics.push_back(&result::kElapsed);
  std::vector<std::string> names;
  for (const result::Metric* metric : metrics) {
    if (metric->name == word) return Figure::of(*metric);
    names.emplace_back(metric->name);
  }
  const std::string complaint = fmt::format("{} has no figure", benchmark.name);
  if (declared.principal_step.empty()) require_known(word, names, complaint);
  return Figure::of(declared.principal_step, Side::client, parse_statistic(word, names, complaint));
}

Figure parse_figure(const std::string& name, const Benchmark& benchmark) {
  const std::vector<std::string> words = words_of_figure(lower_case(name));
  if (words.size() == 1) return parse_lone_word(words[0], benchmark);
  if (words.size() > 3) {
    throw usage_error("'" + name + "' is not a figure", "write [server.]STEP.STATISTIC");
  }
  if (words.size() == 3) require_known(words[0], {"client", "server"}, "there is no side");
  const Side side = words.size() == 3 && words[0] == "server" ? Side::server : Side::client;
  std::vector<std::string> steps;
  for (const auto& declared : benchmark.declared->steps(side)) steps.emplace_back(declared.name);
  const std::string& step = words[words.size() - 2];
  require_known(step, steps, fmt::format("{} has no {} step", benchmark.name, name_of(side)));
  return Figure::of(step, side, parse_statistic(words.back(), {}, "a step has no statistic"));
}

// A time has no bare form, and a byte rate no lower-case one: either would be a guess.
Units units_of(const Figure& figure) {
  using enum result::Unit;
  if (figure.is_time()) {
    return {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}};
  }
  if (figure.unit == bytes_per_second || figure.unit == bits_per_second) {
    Units units{{"B/s", 1},      {"MB/s", 1e6},     {"GB/s", 1e9},    {"MiB/s", kMiB},
                {"GiB/s", kGiB}, {"Mb/s", 1e6 / 8}, {"Gb/s", 1e9 / 8}};
    for (auto& unit : units) unit.second *= figure.unit == bits_per_second ? 8 : 1;
    units[""] = 1;
    return units;
  }
  if (figure.unit == bytes) return {{"", 1}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}};
  Units units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}};
  if (figure.unit == per_second) units.insert({{"/s", 1}, {"k/s", 1e3}, {"M/s", 1e6}});
  return units;
}

double parse_amount(std::string_view text, const Figure& figure) {
  const Units units = units_of(figure);
  double number = 0;
  const auto [stopped, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(trim(text.substr(static_cast<size_t>(stopped - text.data()))));
  if (error == std::errc() && std::isfinite(number) && number >= 0 && unit != units.end()) {
    return number * unit->second;
  }
  std::vector<std::string> names;
  for (const auto& known : units) names.push_back(known.first.empty() ? "none" : known.first);
  throw usage_error(
      fmt::format("'{}' is no bound for {}", text, figure.key()),
      fmt::format("give a number and one of these units: {}", fmt::join(names, ", ")));
}

}  // namespace

Expectation::Expectation(std::string_view text, const Benchmark& benchmark) {
  const auto bound = result::Bound::parse(text);
  if (!bound) {
    throw usage_error(fmt::format("'{}' is not an expectation", text),
                      "write a figure, one of < <= > >= == and a bound, such as p99 < 2ms");
  }
  bound_ = *bound;
  figure_ = parse_figure(bound_.subject, benchmark);
  amount_ = parse_amount(bound_.amount, figure_);
}

double Expectation::worse_of(double one, double other) const {
  if (bound_.relation == Relation::equal) return one == amount_ ? other : one;
  const bool is_ceiling =
      bound_.relation == Relation::under || bound_.relation == Relation::at_most;
  return is_ceiling ? std::max(one, other) : std::min(one, other);
}

}  // namespace rdmascope::app::plan
