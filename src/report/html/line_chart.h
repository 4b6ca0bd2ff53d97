#pragma once

#include "report/html/markup.h"
#include "report/html/scale.h"

namespace rdmascope::report::html {

struct Spot {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;  // the same in each run
  size_t run = 0;
  std::vector<Spot> spots;
};

struct LineChart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  /// Not where the spots only trace a curve.
  bool marks_spots = true;
};

/// One chart, or several where there are more names than colours; none without a spot to show.
/// Runs are overlaid: a name has one colour, and a run one kind of line.
std::string draw(LineChart chart, const std::vector<std::string>& run_names);

}  // namespace rdmascope::report::html
