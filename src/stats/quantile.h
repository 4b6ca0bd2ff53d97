#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace rdmascope::stats {

/// The value that lies `fraction` of the way from the least to the greatest, or the one below that
/// place. 0 if there is none.
inline double quantile_of(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto position = static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + position);
  return values[static_cast<size_t>(position)];
}

}  // namespace rdmascope::stats
