#include "judge/expectation.h"

#include <fmt/ranges.h>

#include <cmath>

#include "benchmarks/bandwidth.h"

namespace rdmascope::judge {
namespace {

// Bare rates under the first are a link's speed in Gb/s or GB/s; under the second, in Mb/s or MB/s.
constexpr double kLeastSensibleRate = 1e3;
constexpr double kLeastLikelyRate = 1e6;

// Wider than the result, so that 90% is the same double as 0.9.
using Units = std::map<std::string, long double, std::less<>>;

bool is_data_rate(Unit unit) {
  return unit == Unit::bytes_per_second || unit == Unit::bits_per_second;
}

// The case of the b tells bits from bytes, so no other case is guessed at.
Units data_rate_units(Unit own) {
  const long double byte = own == Unit::bits_per_second ? 8 : 1;
  Units units{{"", 1}, {"KiB/s", kKiB * byte}, {"MiB/s", kMiB * byte}, {"GiB/s", kGiB * byte}};
  for (const auto& [prefix, factor] :
       Units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}}) {
    units[prefix + "B/s"] = factor * byte;
    for (const char* bits : {"b/s", "bit/s", "bps"}) units[prefix + bits] = factor * byte / 8;
  }
  return units;
}

// A time has no bare form, which would be a guess.
Units units_of(const result::Figure& figure) {
  if (figure.is_time()) {
    return {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}};
  }
  if (is_data_rate(figure.unit)) return data_rate_units(figure.unit);
  if (figure.unit == Unit::bytes) {
    return {{"", 1},     {"B", 1},      {"K", kKiB},   {"M", kMiB},
            {"G", kGiB}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}};
  }
  Units units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}};
  if (figure.unit == Unit::per_second) units.insert({{"/s", 1}, {"k/s", 1e3}, {"M/s", 1e6}});
  if (figure.unit == Unit::fraction || figure.unit == Unit::ratio) units["%"] = 0.01L;
  return units;
}

std::string units_to_offer(const result::Figure& figure) {
  if (is_data_rate(figure.unit)) return "Gb/s, Mb/s, GB/s, MB/s, GiB/s, MiB/s, b/s, B/s";
  std::vector<std::string> names;
  for (const auto& known : units_of(figure))
    names.push_back(known.first.empty() ? "none" : known.first);
  return fmt::format("{}", fmt::join(names, ", "));
}

Expectation::Amount bare_amount(double number, const result::Figure& figure) {
  if (figure.unit == Unit::fraction && number > 1) {
    return {number, fmt::format("a bare {0} for {1} reads as {2}%; write {0}% or {2}%", number,
                                figure.key(), 100 * number)};
  }
  if (!is_data_rate(figure.unit) || number == 0 || number >= kLeastLikelyRate) return {number};
  const bool is_bits = figure.unit == Unit::bits_per_second;
  return {number, fmt::format("a bare {0} for {1} reads as {0} {2} a second; write its unit, as in "
                              "{0}{3}{4}/s or {0}{4}/s",
                              number, figure.key(), is_bits ? "bits" : "bytes",
                              number < kLeastSensibleRate ? 'G' : 'M', is_bits ? 'b' : 'B')};
}

Expectation::Amount parse_amount(std::string_view text, const result::Figure& figure) {
  const Units units = units_of(figure);
  long double number = 0;
  const auto [stopped, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(trim(text.substr(static_cast<size_t>(stopped - text.data()))));
  if (error != std::errc() || !std::isfinite(static_cast<double>(number)) || number < 0 ||
      unit == units.end()) {
    throw usage_error(fmt::format("'{:.60}' is no bound for {}", text, figure.key()),
                      "give a number and one of these units: " + units_to_offer(figure));
  }
  const auto value = static_cast<double>(number * unit->second);
  return unit->first.empty() ? bare_amount(value, figure) : Expectation::Amount{value};
}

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
  std::ranges::copy(names_of(result::Statistic()), std::back_inserter(choices));
  options::require_known(word, choices, complaint);
  return result::statistic_named(word).value_or(result::Statistic::p50);
}

// The bound's own unit says what these endings would.
std::string_view without_unit(std::string_view name) {
  for (const std::string_view ending : {"_bytes", "_bits_per_second"}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return name;
}

// A metric, or a statistic of the principal step.
Figure parse_lone_word(const std::string& word, const Benchmark& benchmark) {
  const result::Declaration& declared = *benchmark.declared;
  std::vector<const result::Metric*> metrics = declared.metrics;
  metrics.insert(metrics.end(), {&result::kElapsed, &result::kDisturbed});
  std::vector<std::string> names;
  for (const result::Metric* metric : metrics) {
    if (metric->name == word) return Figure::of(*metric);
    names.emplace_back(metric->name);
  }
  for (const result::Metric* metric : metrics) {
    const std::string_view bare = without_unit(metric->name);
    if (bare == word) return Figure::of(*metric);
    if (bare != metric->name) names.emplace_back(bare);
  }
  if (declared.bounds_counters && !nearest(word, names)) return {.name = word, .is_counter = true};
  const std::string complaint = fmt::format("{} has no figure", benchmark.name);
  if (declared.principal_step.empty()) options::require_known(word, names, complaint);
  return Figure::of(declared.principal_step, Side::client, parse_statistic(word, names, complaint));
}

Figure parse_figure(const std::string& name, const Benchmark& benchmark) {
  const std::vector<std::string> words = words_of_figure(lower_case(name));
  if (words.size() == 1) return parse_lone_word(words[0], benchmark);
  if (words.size() > 3) {
    throw usage_error(fmt::format("'{:.60}' is not a figure", name),
                      "write [server.]STEP.STATISTIC");
  }
  if (words.size() == 3) options::require_known(words[0], {"client", "server"}, "there is no side");
  const Side side = words.size() == 3 && words[0] == "server" ? Side::server : Side::client;
  std::vector<std::string> steps;
  for (const auto& declared : benchmark.declared->steps(side)) steps.emplace_back(declared.name);
  const std::string& step = words[words.size() - 2];
  options::require_known(step, steps,
                         fmt::format("{} has no {} step", benchmark.name, name_of(side)));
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

bool Expectation::needs_link() const {
  return figure_ == Figure::of(benchmarks::bandwidth::kLinkFraction) ||
         figure_ == Figure::of(benchmarks::bandwidth::kCeilingFraction) ||
         figure_ == Figure::of(benchmarks::bandwidth::kPayloadCeiling);
}

bool Expectation::is_worse(double one, double other) const {
  if (bound_.relation == Relation::equal) return other == amount_.value && one != other;
  const bool is_ceiling =
      bound_.relation == Relation::under || bound_.relation == Relation::at_most;
  return is_ceiling ? one > other : one < other;
}

void Expectation::count(const result::Cell& cell, bool lacks_samples, bool is_disturbed,
                        result::BoundTally& tally) const {
  ++tally.flows;
  const std::optional<double> value = std::get<2>(cell);
  if (!value) {
    ++tally.without_figure;
    return;
  }
  if (holds(*value, bound_.relation, amount_.value)) {
    tally.too_few_samples += lacks_samples ? 1 : 0;
  } else if (is_disturbed && figure_.unit != Unit::count && figure_.unit != Unit::bytes) {
    ++tally.disturbed;
  } else {
    tally.unmet.push_back(cell);
  }
  if (!tally.worst || is_worse(*value, std::get<2>(*tally.worst).value_or(0))) tally.worst = cell;
}

std::vector<Expectation> read_expectations(const std::string& lines, const Benchmark& benchmark) {
  std::vector<Expectation> expectations;
  if (lines.empty()) return expectations;
  for (const std::string& text : split(lines, '\n')) {
    const std::string doubt = expectations.emplace_back(text, benchmark).doubt();
    if (!doubt.empty()) throw usage_error("--expect needs a unit in '" + text + "'", doubt);
  }
  return expectations;
}

}  // namespace rdmascope::judge
