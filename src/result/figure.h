#pragma once

#include <fmt/format.h>

#include <array>
#include <string>

#include "base/json.h"
#include "base/text.h"
#include "result/metric.h"
#include "result/result.h"
#include "stats/recorder.h"

namespace rdmascope::result {

enum class Relation { under, at_most, over, at_least, equal };

constexpr auto names_of(Relation /*relation*/) { return std::array{"<", "<=", ">", ">=", "=="}; }

/// "p99 < 2ms", taken apart. Which subjects and units there are is for the caller to say.
struct Bound {
  std::string subject;
  Relation relation = Relation::under;
  std::string amount;

  /// Nothing without a subject, or without one of < <= > >= ==.
  static std::optional<Bound> parse(std::string_view text) {
    const size_t start = std::min(text.find_first_of("<>="), text.size());
    const size_t end = std::min(text.find_first_not_of("<>=", start), text.size());
    const std::string subject(trim(text.substr(0, start)));
    const auto relation = enum_named<Relation>(text.substr(start, end - start));
    if (subject.empty() || !relation) return std::nullopt;
    return Bound{subject, *relation, std::string(trim(text.substr(end)))};
  }

  /// With a space on each side of the relation.
  std::string text() const { return fmt::format("{} {} {}", subject, name_of(relation), amount); }
};

constexpr bool holds(double value, Relation relation, double amount) {
  switch (relation) {
    case Relation::under: return value < amount;
    case Relation::at_most: return value <= amount;
    case Relation::over: return value > amount;
    case Relation::at_least: return value >= amount;
    case Relation::equal: break;
  }
  return value == amount;
}

/// One number of a step.
enum class Statistic { p50, p90, p99, p999, mean, min, max, stddev, span, count, failed };
constexpr auto names_of(Statistic /*statistic*/) {
  return std::array{"p50", "p90",    "p99",  "p999",  "mean",  "min",
                    "max", "stddev", "span", "count", "failed"};
}

/// As a table shows it: "p99.9" for "p999".
constexpr std::string_view label_of(Statistic statistic) {
  return statistic == Statistic::p999 ? "p99.9" : name_of(statistic);
}

/// By its name or its label.
inline std::optional<Statistic> statistic_named(std::string_view name) {
  return name == label_of(Statistic::p999) ? Statistic::p999 : enum_named<Statistic>(name);
}

/// 0 for `span` and `failed`, which only the step knows.
inline double statistic_of(const stats::Distribution& samples, Statistic statistic) {
  const auto at = [&](double percent) { return static_cast<double>(samples.percentile(percent)); };
  switch (statistic) {
    case Statistic::p50: return at(50);
    case Statistic::p90: return at(90);
    case Statistic::p99: return at(99);
    case Statistic::p999: return at(99.9);
    case Statistic::mean: return samples.mean();
    case Statistic::min: return at(0);
    case Statistic::max: return at(100);
    case Statistic::stddev: return samples.standard_deviation();
    case Statistic::count: return static_cast<double>(samples.count);
    default: return 0;
  }
}

/// How many samples it takes for `beyond` of them to lie past a high percentile; 1 for the rest.
constexpr uint64_t fewest_samples(Statistic statistic, uint64_t beyond) {
  if (statistic == Statistic::p999) return 1000 * beyond;
  if (statistic == Statistic::p99) return 100 * beyond;
  return statistic == Statistic::p90 ? 10 * beyond : 1;
}

/// Names one number of a result: a metric, or a statistic of a step.
struct Figure {
  std::string name;                    // of the metric or the step
  std::optional<Statistic> statistic;  // none for a metric
  Side side = Side::client;
  Unit unit = Unit::count;
  Better better = Better::neither;
  /// It names a counter, and is the highest of the ports'.
  bool is_counter = false;
  FIELDS(name, statistic, side, unit, better, is_counter)

  static Figure of(const Metric& metric) {
    return {.name = std::string(metric.name), .unit = metric.unit, .better = metric.better};
  }
  static Figure of(std::string_view step, Side side, Statistic statistic) {
    const bool counts = statistic == Statistic::count || statistic == Statistic::failed;
    return {std::string(step), statistic, side, counts ? Unit::count : Unit::nanoseconds,
            counts ? Better::neither : Better::less};
  }

  /// With its unit: "connections_per_second", "create_qp.p50_ns", "server.accept.mean_ns".
  std::string key() const {
    if (!statistic) return name;
    return fmt::format("{}{}.{}{}", side == Side::server ? "server." : "", name,
                       name_of(*statistic), is_time() ? "_ns" : "");
  }
  bool is_time() const { return unit == Unit::nanoseconds || unit == Unit::nanoseconds_per_gib; }

  /// Nothing if the result does not have it.
  std::optional<double> in(const Result& result) const {
    if (*this == of(kElapsed)) return static_cast<double>(result.elapsed_ns);
    if (*this == of(kDisturbed)) return result.has(kDisturbed) ? 1 : 0;
    if (!statistic) return is_counter ? highest_count_in(result) : number_in(result.metrics, name);
    const Step* step = result.find_step(name, side);
    if (step == nullptr || (is_time() && step->samples.count == 0)) return std::nullopt;
    if (statistic == Statistic::failed) return static_cast<double>(step->failed);
    if (statistic == Statistic::span) return static_cast<double>(step->span_ns);
    return statistic_of(step->samples, *statistic);
  }

  /// Whether it is a percentile that the result has too few samples to reach.
  bool lacks_samples(const Result& result) const {
    const Step* step = result.find_step(name, side);
    return statistic && is_time() && step != nullptr &&
           step->samples.count < fewest_samples(*statistic, 1);
  }

  bool operator==(const Figure&) const = default;

  std::optional<double> highest_count_in(const Result& result) const {
    std::optional<double> highest;
    for (const auto& [port, counters] : result.counters) {
      for (const auto& [counter, count] : counters) {
        if (lower_case(counter) == name || lower_case(counter) == "ethtool." + name)
          highest = std::max(highest.value_or(0), static_cast<double>(count));
      }
    }
    return highest;
  }
};

/// The one number of a flow that is judged, and that stands in a mesh's matrix.
inline Figure flow_figure(const Declaration& declared) {
  if (declared.mesh && declared.mesh->metric != nullptr) return Figure::of(*declared.mesh->metric);
  return Figure::of(declared.principal_step, Side::client, Statistic::p50);
}

}  // namespace rdmascope::result
