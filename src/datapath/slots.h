#pragma once

#include <cstddef>
#include <cstdint>

namespace rdmascope::datapath {

/// Evenly spaced places for messages, in registered memory.
struct Slots {
  std::byte* first = nullptr;
  uint64_t stride = 0;
  uint32_t key = 0;

  std::byte* at(uint64_t slot) const { return first + slot * stride; }
  uint64_t address(uint64_t slot) const { return reinterpret_cast<uintptr_t>(at(slot)); }
};

}  // namespace rdmascope::datapath
