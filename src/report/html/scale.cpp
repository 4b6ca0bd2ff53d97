#include <algorithm>
#include <cmath>

#include "report/html/drawing.h"

namespace rdmascope::report::html {
namespace {

constexpr size_t kMostTicks = 7;

std::vector<double> linear_ticks(double highest) {
  if (highest <= 0) return {0, 1};
  const double power = std::pow(10, std::floor(std::log10(highest / 5)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (highest <= 5 * factor * power) step = factor * power;
  }
  std::vector<double> ticks{0};
  while (ticks.back() < highest) ticks.push_back(step * static_cast<double>(ticks.size()));
  return ticks;
}

std::vector<double> logarithmic_ticks(double lowest, double highest) {
  const std::vector<double> factors =
      highest / lowest > 100 ? std::vector<double>{1} : std::vector<double>{1, 2, 5};
  std::vector<double> ticks;
  for (int exponent = static_cast<int>(std::floor(std::log10(lowest))) - 1;; ++exponent) {
    for (const double factor : factors) {
      const double tick = factor * std::pow(10, exponent);
      if (tick <= lowest) ticks.clear();
      ticks.push_back(tick);
      if (tick >= highest && ticks.size() > 1) return ticks;
    }
  }
}

std::vector<double> thinned(const std::vector<double>& ticks) {
  std::vector<double> kept;
  const size_t stride = (ticks.size() + kMostTicks - 1) / kMostTicks;
  for (size_t index = 0; index < ticks.size(); index += stride) kept.push_back(ticks[index]);
  return kept;
}

}  // namespace

Scale::Scale(const Axis& axis, double lowest, double highest, double from, double to)
    : is_logarithmic_(axis.is_logarithmic), ticks_(axis.ticks), from_(from), to_(to) {
  if (ticks_.empty()) {
    ticks_ = is_logarithmic_ ? logarithmic_ticks(lowest / axis.unit, highest / axis.unit)
                             : linear_ticks(highest / axis.unit);
    for (double& tick : ticks_) tick *= axis.unit;
  }
  lowest_ = stretch(std::min(lowest, ticks_.front()));
  highest_ = stretch(std::max(highest, ticks_.back()));
  ticks_ = thinned(ticks_);
}

double Scale::stretch(double value) const { return is_logarithmic_ ? std::log(value) : value; }

double Scale::operator()(double value) const {
  if (highest_ == lowest_) return (from_ + to_) / 2;
  return from_ + (to_ - from_) * (stretch(value) - lowest_) / (highest_ - lowest_);
}

}  // namespace rdmascope::report::html
