#pragma once

#include <set>

#include "result/document.h"
#include "result/metric.h"
#include "result/point.h"
#include "stats/inference.h"

// Whether NEW is slower than OLD, as docs/compare.md describes it.

namespace rdmascope::result {

inline constexpr std::array kComparableStatistics{Statistic::min, Statistic::p50,  Statistic::p90,
                                                  Statistic::p99, Statistic::p999, Statistic::max,
                                                  Statistic::mean};

constexpr size_t kFewestRepetitions = 3;

enum class Change { better, worse, same, inconclusive };
constexpr auto names_of(Change /*change*/) {
  return std::array{"better", "worse", "same", "inconclusive"};
}

/// Of a whole comparison, from the gravest to the mildest.
enum class Conclusion { regression, failed, not_measured, inconclusive, pass };
constexpr auto names_of(Conclusion /*conclusion*/) {
  return std::array{"regression", "failed", "not measured", "inconclusive", "pass"};
}

struct Difference {
  std::string key;  // "client.device.firmware"
  Json old_value;   // null where absent
  Json new_value;

  /// "client.kernel: 6.1.0 -> 6.12.0"
  std::string text() const;
};

/// Between two results' `hosts`, paired by role and order, but for what is measured anew each run.
std::vector<Difference> host_differences(std::span<const host::Facts> old_hosts,
                                         std::span<const host::Facts> new_hosts);

/// One figure of one point, with a value from each measured repetition.
struct FigureComparison {
  Figure figure;
  std::vector<double> old_values;
  std::vector<double> new_values;
  double old_value = 0;  // the typical ones
  double new_value = 0;
  double ratio = 1;                      // new / old
  bool is_exact = false;                 // a count of what passed, which needs no test
  std::optional<stats::RatioTest> test;  // none with too few repetitions
  double corrected_p_value = 1;
  Change change = Change::inconclusive;

  /// A rate, or the middle of the principal step's times.
  bool is_main = false;
  /// The least logarithm of a ratio that counts: the threshold's, or more on an unsteady host.
  double least_change = 0;
  /// It would be worse, but for NEW having been disturbed.
  bool is_disturbed = false;

  bool lacks_repetitions() const { return !test && !is_exact; }
  /// Whether it leaves a regression open: one is nearly shown, or there is room for a gross one.
  bool is_suspect() const;
  /// Over 1 if NEW is the slower, for a rate as for a time.
  double slowdown() const { return figure.better == Better::more ? 1 / ratio : ratio; }
};

/// The parameter that makes a point of a mesh that of one endpoint.
inline constexpr const char* kEndpointKey = "endpoint";

struct PointComparison {
  Result example;  // only its benchmark and parameters
  size_t old_repetitions = 0;
  size_t new_repetitions = 0;
  std::vector<FigureComparison> figures;
  /// Why NEW fails whatever its figures: the point is missing there, or did not succeed.
  std::string failure;
  /// It began to measure there, and then failed. Any other failure says nothing about NEW's speed.
  bool failed_in_run = false;
  /// Too few of NEW's repetitions were undisturbed to go by those alone.
  bool is_disturbed = false;
  /// What else was left out, and the incidental parameters that differ.
  std::vector<std::string> notes;

  bool is_of_an_endpoint() const { return example.parameters.contains(kEndpointKey); }
};

struct Comparison {
  double threshold = 0;
  std::vector<PointComparison> points;
  std::vector<Difference> host_differences;

  size_t count(Change change) const;
  size_t figure_count() const;
  size_t failure_count() const;
  bool lacks_repetitions() const;
  /// Something was compared, no figure is worse and no point has a failure.
  bool passes() const;
  Conclusion conclusion() const;
};

struct ComparisonRules {
  double threshold = 0.05;
  /// Which statistics of each step to compare.
  std::vector<Statistic> statistics{Statistic::p50, Statistic::mean, Statistic::p99};
  /// As FigureChoice takes them; none for the usual figures.
  std::vector<std::string> figures;
  SchemaOf schema_of = nullptr;
};

/// Each side is one or more runs, whose repetitions are pooled. Throws a usage error for a figure
/// that the rules name and OLD lacks.
Comparison compare(std::span<const Document> old_runs, std::span<const Document> new_runs,
                   const ComparisonRules& rules);

/// What `compare --json` writes.
Json to_json(const Comparison& comparison, const Verdict& verdict);

}  // namespace rdmascope::result
