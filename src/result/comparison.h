#pragma once

#include "result/point.h"
#include "stats/inference.h"

// Whether NEW is slower than OLD, as docs/compare.md describes it.
namespace rdmascope::result {

constexpr size_t kFewestRepetitions = 3;

enum class Verdict { better, worse, same, inconclusive };

struct Difference {
  std::string key;  // "client.device.firmware"
  Json old_value;   // null where absent
  Json new_value;

  /// "client.kernel: 6.1.0 -> 6.12.0"
  std::string text() const;
};

/// Between two objects, at any depth.
std::vector<Difference> differences_between(const Json& old_object, const Json& new_object);

/// Between two results' `hosts`, paired by role and order, but for what is measured anew each run.
std::vector<Difference> host_differences(const Json& old_hosts, const Json& new_hosts);

/// One figure of one point, with a value from each measured repetition.
struct FigureComparison {
  Figure figure;
  std::vector<double> old_values;
  std::vector<double> new_values;
  double ratio = 1;                      // new / old
  std::optional<stats::RatioTest> test;  // none with too few repetitions
  double corrected_p_value = 1;
  Verdict verdict = Verdict::inconclusive;
};

struct PointComparison {
  Result example;  // only its benchmark and parameters
  size_t old_repetitions = 0;
  size_t new_repetitions = 0;
  std::vector<FigureComparison> figures;
  /// Why NEW fails whatever its figures: the point is missing there, or did not succeed.
  std::string failure;
  /// What else was left out, and the incidental parameters that differ.
  std::vector<std::string> notes;
};

struct Comparison {
  double threshold = 0;
  std::vector<PointComparison> points;
  std::vector<Difference> host_differences;

  size_t count(Verdict verdict) const;
  size_t figure_count() const;
  size_t failure_count() const;
  /// Something was compared, no figure is worse and no point has a failure.
  bool passes() const;
};

struct ComparisonRules {
  double threshold = 0.05;
  /// Which statistics of each step to compare.
  std::vector<Statistic> statistics;
  SchemaOf schema_of = nullptr;
};

/// Each side is one or more runs, whose repetitions are pooled.
Comparison compare(std::span<const Document> old_runs, std::span<const Document> new_runs,
                   const ComparisonRules& rules);

std::string_view name_of(Verdict verdict);
/// What `compare --json` writes.
Json to_json(const Comparison& comparison);

}  // namespace rdmascope::result
