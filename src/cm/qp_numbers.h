#pragma once

#include <cstdint>
#include <vector>

#include "base/handle.h"

namespace rdmascope::cm {

/// Made-up QP numbers that no other rdmascope on this host is using: a clash would read as a stale
/// connection and take down the live one. They lie in the upper half of the 24-bit range, since
/// devices count real ones up from the bottom.
class QpNumbers {
 public:
  explicit QpNumbers(size_t count);

  uint32_t operator[](size_t index) const {
    return blocks_[index / kBlockSize].first + static_cast<uint32_t>(index % kBlockSize);
  }

 private:
  static constexpr uint32_t kBlockSize = 4096;

  struct Block {
    uint32_t first;
    Descriptor claim;
  };
  std::vector<Block> blocks_;
};

}  // namespace rdmascope::cm
