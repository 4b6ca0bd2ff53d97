#pragma once

#include "base/units.h"
#include "catalog/naming.h"
#include "flow/progress.h"
#include "report/blocks.h"

namespace rdmascope::report {

// Results as a person reads them. A result may come from a file, so nothing here takes a
// parameter, a metric or a step for granted. A view decides nothing.

using result::Step;

/// The tables of all the results, each run of one benchmark through that benchmark's view.
Blocks tables_of(Results results);
/// The hosts and their devices, a line each.
Blocks hosts_view(std::span<const host::Facts> hosts);
/// The version, the time, the command and the hosts of a run.
Blocks origin_view(const result::Document& document);
/// Each distinct warning once, then each distinct error.
Blocks problems_view(Results results);
Blocks fault_view(const Fault& fault);
/// The commands that show the culprits again.
Blocks culprit_checks_view(Results results);
/// The checks of the plan that made a document; empty if none did.
Blocks checks_view(const result::Document& document);
/// The reasons, then the headline.
Blocks verdict_view(const result::Verdict& verdict, const std::string& subject);
/// "FAIL: acceptance (1 fail, 3 pass)", from its outcome and its subject.
std::string headline_of(const result::Verdict& verdict, const std::string& subject);
/// "acceptance (1 fail, 3 pass)", or without checks "2 of 3 results measured". A lone result
/// of `check` gives its own line.
std::string subject_of(const result::Document& document);
/// The distribution of each point's main steps, its repetitions merged, as rows of bars. It says
/// so of a benchmark that has none.
Blocks histograms_view(Results results);
/// Whether there were too few repetitions. Then for each point its headline figures and those that
/// changed, or with `shows_all` every one, what differs between the hosts, and the counts.
Blocks comparison_view(const result::Comparison& comparison, bool shows_all);
Blocks too_few_repetitions_view(const result::Comparison& comparison);
/// What `devices` lists.
Blocks devices_view(const host::Facts& host, std::span<const host::PortFacts> ports,
                    std::span<const host::GpuFacts> gpus);
Line interval_view(const Interval& interval, bool names_port);

// The benchmarks that have tables of their own. Any other gets a plain one.

/// The step table of one result; for a sweep or repetitions, a line for each, then the step table
/// of the last.
Blocks connect_view(Results results);
Blocks resource_view(Results results);
Blocks registration_view(Results results);
Blocks latency_view(Results results);
Blocks bandwidth_view(Results results);
Blocks check_view(Results results);
/// "5 of 5 connections, 100 messages of 100 B, 0 corrupt, in 277 ms"
std::string check_text(const Result& result);
/// The ways side by side, and the slowest one's waterfall.
Blocks startup_view(Results results);
/// For each result: its totals, the merged steps, and the matrix by pair.
Blocks mesh_view(Results results);
/// A line for each check. A failure's cause and remedy are among the result's errors.
Blocks doctor_view(Results results);
/// For results of several ports at once: a row for each port and for the total.
Blocks ports_view(Results results);
/// Under --profile: the slow steps, each with the functions that its time went to.
Blocks profiles_view(Results results);
/// The outages and the stalls of long runs.
Blocks gaps_view(Results results);

// What views share, and the page's charts with them.

/// A row for each step, under `heading`.
TextTable steps_table(const Result& result, std::string heading);
Line nothing_measured(const Result& result);

/// With a mark for one that is queued.
inline std::string step_label(const Step& step) { return step.name + (step.is_queued ? " *" : ""); }
/// "count", "mean", "p50", "p90", "p99", "p99.9", "max"
Row distribution_headings();
/// The cells under those. A percentile with too few samples to differ from the maximum is "-".
/// `format` takes nanoseconds, and by default gives a time.
Row distribution_cells(const stats::Distribution& samples,
                       const std::function<std::string(double)>& format = nullptr);

/// A whole metric with its separators, or "-".
std::string count_text(const Result& result, const result::Metric& metric);
/// "1.25×", or "-".
std::string factor_text(const Result& result, const result::Metric& metric);
inline std::string percent_text(double fraction) { return format_number(100 * fraction) + "%"; }
template <typename Number>
std::string time_text(const std::optional<Number>& time) {
  return time ? format_time(*time) : "-";
}
inline std::string precision_text(double fraction) { return "±" + percent_text(fraction); }

/// `share` of `width` columns, in eighths of a column. Any share above 0 shows.
std::string text_bar(double share, size_t width);

/// The samples of each stack, over the results whose --profile has this path, or any.
std::map<std::string, uint64_t> folded_stacks_of(Results results, const std::string& path = "");

using CellsOf = std::function<Row(const Result&)>;
/// A row for each result that has cells, after the columns that tell it from the others.
TextTable points_table(Results results, const Row& headings, size_t text_columns,
                       const CellsOf& cells_of);
/// As that, with the churn and its rate before the cells. Empty if no result has `ratio`.
Blocks churn_view(Results results, const Metric& ratio, const Row& headings,
                  const CellsOf& cells_of);
/// "bandwidth: WRITE over RC, 64 KiB, 1 QP, ...": the settings that all the results share.
Line traffic_title(Results results, bool shows_queue);
/// The parameters that tell the rows of a sweep of traffic apart.
std::vector<std::string> point_keys(Results results);
/// "client link_downed +1", for those of each side's counters that show trouble.
std::string troubles_text(const result::CountersBySide& counters);
/// 0 for a result that counts no bytes.
double mean_message_bytes(const Result& result);

/// A startup point's items in order, over all its measured repetitions.
std::vector<result::WaterfallItem> waterfall_of(const result::Point& point);

/// A mesh's figures by pair.
struct MeshMatrix {
  struct Cell {
    size_t from = 0;
    size_t to = 0;
    std::optional<double> value;  // none if the pair failed
  };
  struct Rail {
    std::string name;
    /// Those of one host stand together.
    std::vector<size_t> endpoints;
  };

  /// Without cells for any other result. Where the data moves one way, a cell's `from` is the end
  /// that sends it; otherwise it is the client.
  explicit MeshMatrix(const Result& result);
  /// In the unit that the caption names.
  std::string text_of(const std::optional<double>& value) const;
  std::string title_of(const Rail& rail) const;

  std::vector<std::string> names;  // of the endpoints
  std::vector<std::string> hosts;  // likewise
  /// One for all endpoints, if the result names none.
  std::vector<Rail> rails;
  Unit unit = Unit::count;
  bool higher_is_better = false;
  std::vector<Cell> cells;
  /// "Gb/s", "round trip p50 in µs"
  std::string caption;
  double scale = 1;
  std::string_view from_role = "client";
  std::string_view to_role = "server";
};

}  // namespace rdmascope::report
