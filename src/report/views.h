#pragma once

#include "report/naming.h"
#include "result/point.h"

// The benchmarks that have tables of their own. Any other gets a plain one.
namespace rdmascope::report {

/// The step table of one result; for a sweep or repetitions, a line for each, then the step table
/// of the last.
std::string render_connect(Results results, const Style& style);
std::string render_resource(Results results, const Style& style);
std::string render_latency(Results results, const Style& style);
std::string render_bandwidth(Results results, const Style& style);
/// A line of verdict for each result.
std::string render_check(Results results, const Style& style);
/// The ways side by side, and the slowest one's waterfall.
std::string render_startup(Results results, const Style& style);
/// For each result: its totals, the merged steps, the matrix by pair and the culprits.
std::string render_mesh(Results results, const Style& style);
/// A line for each check. A failure's cause and remedy are among the result's errors.
std::string render_doctor(Results results, const Style& style);

/// A row for each step, under `heading`.
std::string render_steps(const Result& result, std::string heading, const Style& style);

// What the page's charts read as the tables do.

/// Whether a result of connect took all its connections through one step before the next.
bool is_phased(const Result& result);

struct WaterfallItem {
  std::string name;
  double start_ns = 0;
  double mean_ns = 0;
};

/// A startup point's items in order, over all its measured repetitions.
std::vector<WaterfallItem> waterfall_of(const result::Point& point);

/// The figures by pair in a mesh result's details.
struct MeshMatrix {
  struct Cell {
    size_t from = 0;
    size_t to = 0;
    std::optional<double> value;  // none if the pair failed
  };

  /// Without cells for any other result.
  explicit MeshMatrix(const Json& details);

  std::vector<std::string> names;  // of the endpoints
  std::string figure;
  Unit unit = Unit::count;
  bool higher_is_better = false;
  std::vector<Cell> cells;
};

}  // namespace rdmascope::report
