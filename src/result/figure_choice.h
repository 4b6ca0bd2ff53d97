#pragma once

#include <set>

#include "result/point.h"

namespace rdmascope::result {

/// Which figures of a point a comparison judges.
class FigureChoice {
 public:
  /// `statistics` are those to compare of each step. With `patterns`, only the figures that one of
  /// them names count: "bytes_per_second", "create_qp", "p99", "round_trip.max", "server.*".
  FigureChoice(std::vector<Statistic> statistics, std::vector<std::string> patterns);

  std::vector<Figure> figures_of(const Point& point, const Schema& schema);
  bool has_patterns() const { return !patterns_.empty(); }
  /// Throws a usage error for a pattern that has named no figure of any point.
  void require_all_found() const;

 private:
  bool is_chosen(const Figure& figure, bool is_usual, const Schema& schema);

  std::vector<Statistic> statistics_;
  std::vector<std::string> patterns_;
  std::set<std::string> found_;
  std::set<std::string> offered_;
};

inline constexpr std::array kComparableStatistics{Statistic::min, Statistic::p50,  Statistic::p90,
                                                  Statistic::p99, Statistic::p999, Statistic::max,
                                                  Statistic::mean};

}  // namespace rdmascope::result
