#pragma once

#include <optional>

#include "report/text.h"

// What the views of latency and bandwidth share.
namespace rdmascope::report::traffic {

/// Nothing if `object` has no such number.
std::optional<double> number_in(const Json& object, const std::string& key);
/// A whole metric with its separators, or "-".
std::string count_text(const result::Result& result, const std::string& metric);
/// "1.25×", or "-".
std::string ratio_text(const result::Result& result, const std::string& metric);
std::string percent_text(double fraction);

/// The columns that tell the rows of a sweep apart.
class Points {
 public:
  explicit Points(Results results);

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
std::string title_of(Results results, const Style& style);

}  // namespace rdmascope::report::traffic
