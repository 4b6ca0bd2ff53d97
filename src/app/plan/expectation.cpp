#include "app/plan/expectation.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "app/plan/vocabulary.h"
#include "base/text.h"
#include "base/units.h"

namespace rdmascope::app::plan {
namespace {

using Units = std::map<std::string, double, std::less<>>;

// "p99.9" and "p99_ns" are "p999" and "p99".
std::vector<std::string> words_of_figure(std::string name) {
  if (const size_t at = name.find("p99.9"); at != std::string::npos) name.erase(at + 3, 1);
  std::vector<std::string> words = split(name, '.');
  if (const std::string& last = words.back(); last.ends_with("_ns")) {
    const std::string bare = last.substr(0, last.size() - 3);
    if (std::ranges::count(result::statistic_names(), bare) > 0) words.back() = bare;
  }
  return words;
}

result::Figure parse_figure(const std::string& name, std::string_view benchmark) {
  const Vocabulary known = vocabulary_of(benchmark);
  const std::vector<std::string> words = words_of_figure(lower_case(name));
  if (words.size() == 1) {
    const std::string step = result::principal_step(benchmark);
    std::vector<std::string> names = known.metrics;
    names.emplace_back("elapsed_ns");
    if (std::ranges::count(names, words[0]) > 0) return {words[0]};
    if (!step.empty()) std::ranges::copy(result::statistic_names(), std::back_inserter(names));
    require_known(words[0], names, fmt::format("{} has no figure", benchmark));
    return {words[0], step};
  }
  if (words.size() > 3) {
    throw usage_error("'" + name + "' is not a figure", "write [server.]STEP.STATISTIC");
  }
  result::Figure figure{words.back(), words[words.size() - 2]};
  if (words.size() == 3) figure.side = words[0];
  require_known(figure.side, {"client", "server"}, "there is no side");
  require_known(figure.step, figure.side == "client" ? known.client_steps : known.server_steps,
                fmt::format("{} has no {} step", benchmark, figure.side));
  require_known(figure.name, result::statistic_names(), "a step has no statistic");
  return figure;
}

// A time has no bare form, and a byte rate no lower-case one: either would be a guess.
Units units_of(const std::string& key) {
  if (result::is_time(key)) {
    return {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}};
  }
  if (key.ends_with("bytes_per_second") || key.ends_with("bits_per_second")) {
    Units units{{"B/s", 1},      {"MB/s", 1e6},     {"GB/s", 1e9},    {"MiB/s", kMiB},
                {"GiB/s", kGiB}, {"Mb/s", 1e6 / 8}, {"Gb/s", 1e9 / 8}};
    for (auto& unit : units) unit.second *= key.ends_with("bits_per_second") ? 8 : 1;
    units[""] = 1;
    return units;
  }
  if (key.ends_with("bytes")) return {{"", 1}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}};
  Units units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}};
  if (key.ends_with("_per_second")) units.insert({{"/s", 1}, {"k/s", 1e3}, {"M/s", 1e6}});
  return units;
}

double parse_bound(std::string_view text, const std::string& key) {
  const Units units = units_of(key);
  double number = 0;
  const auto [stopped, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(trim(text.substr(static_cast<size_t>(stopped - text.data()))));
  if (error == std::errc() && std::isfinite(number) && number >= 0 && unit != units.end()) {
    return number * unit->second;
  }
  std::vector<std::string> names;
  for (const auto& known : units) names.push_back(known.first.empty() ? "none" : known.first);
  throw usage_error(
      fmt::format("'{}' is no bound for {}", text, key),
      fmt::format("give a number and one of these units: {}", fmt::join(names, ", ")));
}

}  // namespace

Expectation::Expectation(std::string_view text, std::string_view benchmark) {
  const size_t start = std::min(text.find_first_of("<>="), text.size());
  const size_t end = std::min(text.find_first_not_of("<>=", start), text.size());
  const std::string name(trim(text.substr(0, start)));
  const std::string_view bound = trim(text.substr(end));
  relation_ = text.substr(start, end - start);
  const std::vector<std::string> relations{"<", "<=", ">", ">=", "=="};
  if (name.empty() || std::ranges::count(relations, relation_) == 0) {
    throw usage_error(fmt::format("'{}' is not an expectation", text),
                      "write a figure, one of < <= > >= == and a bound, such as p99 < 2ms");
  }
  figure_ = parse_figure(name, benchmark);
  bound_ = parse_bound(bound, figure_.key());
  text_ = fmt::format("{} {} {}", name, relation_, bound);
}

bool Expectation::is_met_by(double value) const {
  if (value == bound_) return relation_.ends_with('=');
  return relation_.starts_with(value < bound_ ? '<' : '>');
}

double Expectation::worse_of(double one, double other) const {
  if (relation_ == "==") return one == bound_ ? other : one;
  return relation_.starts_with('<') ? std::max(one, other) : std::min(one, other);
}

}  // namespace rdmascope::app::plan
