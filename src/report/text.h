#pragma once

#include <functional>
#include <span>

#include "report/text_table.h"
#include "result/result.h"

// Results as a person reads them. A result may come from a file, so nothing here takes a
// parameter, a metric or a step for granted.
namespace rdmascope::report {

using result::Result;
using result::Status;
using result::Step;
using result::Unit;
using Results = std::span<const Result>;

/// The tables of all the results, each run of one benchmark through that benchmark's view.
std::string render_tables(Results results, const Style& style);
/// The hosts and their devices, a line each.
std::string render_hosts(const Json& hosts);
/// The version, the time, the command and the hosts of a run.
std::string render_origin(const result::Document& document);
/// Each distinct warning once, then each distinct error.
std::string render_problems(Results results, const Style& style);
std::string render_fault(const Fault& fault, const Style& style);

/// "count", "mean", "p50", "p90", "p99", "p99.9", "max"
TextTable::Row distribution_headings();
/// The cells under those. A percentile with too few samples to differ from the maximum is "-".
/// `format` takes nanoseconds, and by default gives a time.
TextTable::Row distribution_cells(const stats::Distribution& samples,
                                  const std::function<std::string(double)>& format = nullptr);
TextTable::Row operator+(TextTable::Row first, const TextTable::Row& second);
/// Made printable, wrapped as base/text.h does it, and with a final newline.
std::string paragraph(std::string_view text, size_t indent);
std::string in_capitals(std::string text);

}  // namespace rdmascope::report
