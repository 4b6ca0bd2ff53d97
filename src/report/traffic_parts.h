#pragma once

#include "report/views.h"

// What the views of latency and bandwidth share.
namespace rdmascope::report {

/// A whole metric with its separators, or "-".
std::string count_text(const result::Result& result, const result::Metric& metric);
/// "1.25×", or "-".
std::string factor_text(const result::Result& result, const result::Metric& metric);
std::string percent_text(double fraction);

/// The columns that tell the rows of a sweep apart.
class PointColumns {
 public:
  explicit PointColumns(Results results);

  size_t columns() const { return headings_.size(); }
  const TextTable::Row& headings() const { return headings_; }
  TextTable::Row cells(const result::Result& result) const;

 private:
  std::vector<std::string> keys_;
  bool repeats_;
  bool shows_status_;
  TextTable::Row headings_;
};

/// "bandwidth: WRITE over RC, 64 KiB, 1 QP, ...": the settings that all the results share.
std::string traffic_title(Results results, bool shows_queue, const Style& style);

}  // namespace rdmascope::report
