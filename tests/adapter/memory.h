#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace rdmascope::adapter {

/// A command is refused with this errno. The adapter meets it when a program's memory has gone.
struct Refusal {
  int error;
};

void require(bool condition, int error);

/// A program's address space. Process 0 is the model itself.
struct AddressSpace {
  pid_t pid = 0;

  bool try_read(uint64_t address, void* to, size_t bytes) const;
  bool try_write(uint64_t address, const void* from, size_t bytes) const;
  void read(uint64_t address, void* to, size_t bytes) const;
  void write(uint64_t address, const void* from, size_t bytes) const;

  template <class Value>
  Value get(uint64_t address) const {
    Value value{};
    read(address, &value, sizeof value);
    return value;
  }
  template <class Value>
  void put(uint64_t address, const Value& value) const {
    write(address, &value, sizeof value);
  }
};

struct Extent {
  AddressSpace space;
  uint64_t address = 0;
  uint64_t length = 0;
};
using Extents = std::vector<Extent>;

Extents in_the_model(const void* bytes, uint64_t length);
uint64_t length_of(const Extents& extents);

/// Copies all of `from`, and its last byte last, since programs watch that. `to` may be longer.
bool copy(const Extents& from, const Extents& to);

}  // namespace rdmascope::adapter
