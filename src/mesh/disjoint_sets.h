#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace rdmascope::mesh {

/// Union-find over the numbers below a count. A set goes by its lowest number.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parent_(count) {
    std::iota(parent_.begin(), parent_.end(), 0U);
  }

  uint32_t set_of(uint32_t number) {
    while (parent_[number] != number) number = parent_[number] = parent_[parent_[number]];
    return number;
  }
  void join(uint32_t one, uint32_t other) {
    const uint32_t first = set_of(one);
    const uint32_t second = set_of(other);
    parent_[std::max(first, second)] = std::min(first, second);
  }

 private:
  std::vector<uint32_t> parent_;
};

}  // namespace rdmascope::mesh
