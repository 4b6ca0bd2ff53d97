#pragma once

#include "report/views.h"

// What the views of latency and bandwidth share.
namespace rdmascope::report {

/// A whole metric with its separators, or "-".
std::string count_text(const Result& result, const result::Metric& metric);
/// "1.25×", or "-".
std::string factor_text(const Result& result, const result::Metric& metric);
std::string percent_text(double fraction);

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

/// "bandwidth: WRITE over RC, 64 KiB, 1 QP, ...": the settings that all the results share.
std::string traffic_title(Results results, bool shows_queue, const Style& style);

}  // namespace rdmascope::report
