#pragma once

#include <cstddef>
#include <span>

#include "base/stop.h"
#include "options/table.h"

namespace rdmascope::host {

enum class HugePages { none, two_mib, one_gib, transparent };
enum class Prefault { write, read, none };

/// Where a buffer's memory comes from, and what is done to it before it is registered.
struct MemoryOptions {
  std::optional<HugePages> huge_pages;
  std::optional<uint64_t> align;
  bool mmap = false;
  Prefault prefault = Prefault::write;
  std::optional<uint8_t> pattern;
  bool lock = false;

  void describe(options::Table& table);
  /// Throws a usage error.
  void validate() const;
  bool uses_reserved_pages() const {
    return huge_pages == HugePages::two_mib || huge_pages == HugePages::one_gib;
  }
};

uint64_t page_size();

/// What can still be taken without swapping, within this process's cgroup. Nothing if unknown.
std::optional<uint64_t> available_memory();

/// Throws, with the remedy, unless this host can keep that many such buffers resident. Call it
/// for all of a run's buffers first: the kernel's answer to too many is to kill a process.
void require_memory(uint64_t bytes, uint64_t buffers, const MemoryOptions& options);

/// Zeroed memory on pages of its own, none of them resident at first.
class Buffer {
 public:
  /// `bytes` may be 0. Throws with the remedy.
  Buffer(uint64_t bytes, const MemoryOptions& options);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }

  /// The three below, each of which does what the options ask, if anything. Call it from the
  /// thread that will use the memory, which puts the pages on its NUMA node.
  void prepare(const Stop& stop) const;
  void prefault(const Stop& stop) const;
  void fill(const Stop& stop) const;
  void lock() const;

 private:
  struct Release {
    size_t length;
    bool is_mapped;
    bool is_locked;
    void operator()(std::byte* start) const;
  };

  MemoryOptions options_;
  size_t size_;
  std::unique_ptr<std::byte, Release> allocation_;
  std::byte* data_ = nullptr;
};

}  // namespace rdmascope::host
