#pragma once

#include <functional>
#include <string>
#include <vector>

namespace rdmascope::report::html {

struct Axis {
  std::string title;
  std::function<std::string(double)> text;  // a value with its unit
  bool is_logarithmic = false;
  /// Where to mark it; by default at round numbers that enclose the values.
  std::vector<double> ticks;
  /// The value of 1 in the unit that `text` shows, in which the ticks are round.
  double unit = 1;
};

/// Maps an axis's values to a stretch of the drawing.
class Scale {
 public:
  /// `lowest` and `highest` are finite and not negative; for a logarithmic axis, positive.
  Scale(const Axis& axis, double lowest, double highest, double from, double to);

  double operator()(double value) const;
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  double stretch(double value) const;

  bool is_logarithmic_;
  std::vector<double> ticks_;
  double lowest_;
  double highest_;
  double from_;
  double to_;
};

}  // namespace rdmascope::report::html
