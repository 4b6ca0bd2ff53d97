#include "app/plan/expectation.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/plan/entries.h"
#include "base/text.h"

namespace rdmascope::app::plan {
namespace {

using result::Figure;
using result::Relation;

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
    throw usage_error(fmt::format("'{:.60}' is not a figure", name),
                      "write [server.]STEP.STATISTIC");
  }
  if (words.size() == 3) require_known(words[0], {"client", "server"}, "there is no side");
  const Side side = words.size() == 3 && words[0] == "server" ? Side::server : Side::client;
  std::vector<std::string> steps;
  for (const auto& declared : benchmark.declared->steps(side)) steps.emplace_back(declared.name);
  const std::string& step = words[words.size() - 2];
  require_known(step, steps, fmt::format("{} has no {} step", benchmark.name, name_of(side)));
  return Figure::of(step, side, parse_statistic(words.back(), {}, "a step has no statistic"));
}

}  // namespace

Expectation::Expectation(std::string_view text, const Benchmark& benchmark) {
  const auto bound = result::Bound::parse(text);
  if (!bound) {
    throw usage_error(fmt::format("'{:.60}' is not an expectation", text),
                      "write a figure, one of < <= > >= == and a bound, such as p99 < 2ms");
  }
  bound_ = *bound;
  figure_ = parse_figure(bound_.subject, benchmark);
  amount_ = parse_amount(bound_.amount, figure_);
}

double Expectation::worse_of(double one, double other) const {
  if (bound_.relation == Relation::equal) return one == amount_.value ? other : one;
  const bool is_ceiling =
      bound_.relation == Relation::under || bound_.relation == Relation::at_most;
  return is_ceiling ? std::max(one, other) : std::min(one, other);
}

}  // namespace rdmascope::app::plan
