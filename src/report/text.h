#pragma once

#include <span>

#include "report/text_table.h"
#include "result/result.h"

// Results as a person reads them. A result may come from a file, so nothing here takes a
// parameter, a metric or a step for granted.
namespace rdmascope::report {

using Results = std::span<const result::Result>;

/// The tables of all the results, each run of one benchmark through that benchmark's view.
std::string render_tables(Results results, const Style& style);
/// The hosts and their devices, a line each.
std::string render_hosts(const Json& hosts);
/// Each distinct warning once, then each distinct error.
std::string render_problems(Results results, const Style& style);
std::string render_fault(const Fault& fault, const Style& style);

/// "count", "mean", "p50", "p90", "p99", "p99.9", "max"
TextTable::Row distribution_headings();
/// The cells under those. A percentile with too few samples to differ from the maximum is "-".
TextTable::Row distribution_cells(const stats::Distribution& samples);
TextTable::Row operator+(TextTable::Row first, const TextTable::Row& second);

/// The keys of the parameters that differ among the results.
std::vector<std::string> varying_parameters(Results results);
/// A parameter's value with its unit: "4 KiB", "2s", "1,000". Empty if the result has none.
std::string parameter_text(const result::Result& result, const std::string& key);

}  // namespace rdmascope::report
