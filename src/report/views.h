#pragma once

#include "report/naming.h"
#include "result/point.h"

// The benchmarks that have tables of their own. Any other gets a plain one.
namespace rdmascope::report {

/// The step table of one result; for a sweep or repetitions, a line for each, then the step table
/// of the last.
std::string render_connect(Results results, const Style& style);
std::string render_resource(Results results, const Style& style);
std::string render_registration(Results results, const Style& style);
std::string render_latency(Results results, const Style& style);
std::string render_bandwidth(Results results, const Style& style);
/// A line of verdict for each result.
std::string render_check(Results results, const Style& style);
/// The ways side by side, and the slowest one's waterfall.
std::string render_startup(Results results, const Style& style);
/// For each result: its totals, the merged steps, and the matrix by pair.
std::string render_mesh(Results results, const Style& style);
/// What the output of a mesh ends with: its verdict and its culprits. Empty for other results.
std::string render_mesh_verdicts(Results results, const Style& style);
/// A line for each check. A failure's cause and remedy are among the result's errors.
std::string render_doctor(Results results, const Style& style);

/// For results of several ports at once: a row for each port and for the total, then the culprits.
std::string render_ports(Results results, const Style& style);

/// Under --profile: the slow steps, each with the functions that its time went to.
std::string render_profiles(Results results, const Style& style);

/// A row for each step, under `heading`.
std::string render_steps(const Result& result, std::string heading, const Style& style);

// What the views of traffic share.

/// A whole metric with its separators, or "-".
std::string count_text(const Result& result, const result::Metric& metric);
/// "1.25×", or "-".
std::string factor_text(const Result& result, const result::Metric& metric);
std::string percent_text(double fraction);
inline std::string precision_text(double fraction) { return "±" + percent_text(fraction); }

/// The parameters that tell the rows of a sweep apart.
std::vector<std::string> point_keys(Results results);

using CellsOf = std::function<TextTable::Row(const Result&)>;
/// A row for each result that has cells, after the columns that tell it from the others.
std::string render_points(Results results, const TextTable::Row& headings, size_t text_columns,
                          const CellsOf& cells_of, const Style& style);
/// As that, with the churn and its rate before the cells. Empty if no result has `ratio`.
std::string render_churn(Results results, const result::Metric& ratio,
                         const TextTable::Row& headings, const CellsOf& cells_of,
                         const Style& style);

/// The line for a Monitor's notice of an interval.
std::string render_interval(const Json& notice);
/// "client link_downed +1", for those of each side's counters that show trouble.
std::string troubles_text(const Json& counters);
/// The outages and the stalls of long runs.
std::string render_gaps(Results results, const Style& style);
/// 0 for a result that counts no bytes.
double mean_message_bytes(const Result& result);

/// "bandwidth: WRITE over RC, 64 KiB, 1 QP, ...": the settings that all the results share.
std::string traffic_title(Results results, bool shows_queue, const Style& style);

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

  struct Rail {
    std::string name;
    /// Those of one host stand together.
    std::vector<size_t> endpoints;
  };

  std::vector<std::string> names;  // of the endpoints
  std::vector<std::string> hosts;  // likewise
  /// One for all endpoints, if the result names none.
  std::vector<Rail> rails;
  std::string figure;
  Unit unit = Unit::count;
  bool higher_is_better = false;
  std::vector<Cell> cells;
};

}  // namespace rdmascope::report
