#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <optional>
#include <string>

#include "base/units.h"
#include "memory/gpu.h"
#include "options/table.h"
#include "verbs/memory_region.h"

namespace rdmascope::memory {

/// What --memory names: `host`, `cuda`, `cuda:1`, `rocm:0000:17:00.0`.
struct Place {
  /// Throws a usage error that names `option`. No text is the host.
  static Place parse(const std::string& text, std::string_view option = "--memory");

  bool is_gpu() const { return kind != "host"; }

  std::string kind = "host";
  /// Without either, the GPU nearest the port.
  std::optional<int> index;
  std::string address;
};

struct Source;

enum class HugePages { none, two_mib, one_gib, transparent };
enum class Prefault { write, read, none };
enum class GpuRegistration { automatic, dmabuf, peermem, direct };
constexpr auto names_of(GpuRegistration /*way*/) {
  return std::array{"auto", "dmabuf", "peermem", "data-direct"};
}

/// Where a buffer's memory comes from, and what is done to it before it is registered.
struct Options {
  std::optional<HugePages> huge_pages;
  std::optional<uint64_t> align;
  bool mmap = false;
  Prefault prefault = Prefault::write;
  std::optional<uint8_t> pattern;
  bool lock = false;
  /// As a Place reads it.
  std::string place;
  /// For a GPU's memory, use_gpu() settles these two before the first Buffer is made.
  std::optional<GpuRegistration> gpu_registration;
  const Gpu* gpu = nullptr;
  /// Data Direct is used only if it is asked for.
  bool avoids_direct = false;
  /// In place of the one that the options above choose.
  const Source* given_source = nullptr;

  void describe_place(options::Table& table) {
    table
        .text(
            "memory", "SOURCE", place,
            "host (the default), or a GPU's: cuda or rocm for the one nearest the port, or cuda:N")
        .sweep();
    table.choice(
        "gpu-registration", gpu_registration, {"auto", "dmabuf", "peermem", "data-direct"},
        "how GPU memory is registered; by default in the first way that works, as NCCL does");
  }
  void describe(options::Table& table) {
    describe_place(table);
    table.choice("huge-pages", huge_pages, {"none", "2M", "1G", "transparent"},
                 "the memory's pages; by default as the system gives them");
    table.size("align", align, "the memory's alignment; by default a page").range(1, kGiB);
    table.flag("mmap", mmap, "take the memory from mmap, not from the heap");
    table.choice("prefault", prefault, {"write", "read", "none"},
                 "how each page is touched before it is registered");
    table.count("fill", pattern, "fill the memory with this byte before it is registered");
    table.flag("lock", lock, "lock the memory (mlock) before it is registered");
  }
  /// Throws a usage error.
  void validate() const;
  /// Likewise for options that mean nothing to the kinds of memory that a run has, at either end.
  void refuse_idle(bool has_host_memory, bool has_gpu_memory,
                   const verbs::RegistrationOptions& how) const;

  bool is_on_gpu() const { return !place.empty() && place != "host"; }
  bool is_dmabuf() const {
    return gpu_registration == GpuRegistration::dmabuf ||
           gpu_registration == GpuRegistration::direct;
  }
  const Source& source() const;
  /// Into such memory, or out of it.
  void copy(CopyDirection direction, void* to, const void* from, size_t bytes) const;
  uint64_t page_bytes() const;
  uint64_t alignment() const { return std::max(align.value_or(1), page_bytes()); }
  bool uses_reserved_pages() const {
    return huge_pages == HugePages::two_mib || huge_pages == HugePages::one_gib;
  }
};

struct Release {
  std::function<void(void* start, size_t length)> release;
  size_t length = 0;
  void operator()(std::byte* start) const { release(start, length); }
};
/// It may start before the first address that is aligned as the options ask.
using Allocation = std::unique_ptr<std::byte, Release>;

/// Throws unless the host has this much memory available.
void require_host_memory(uint64_t bytes, const Options& options);

/// A kind of memory. Its sizes are whole pages, and its functions throw with the remedy.
struct Source {
  bool (*is_chosen)(const Options& options);
  /// What an error names when `allocate` gives null.
  Call call;
  /// Zeroed and not yet resident, if the CPU may touch it.
  Allocation (*allocate)(uint64_t bytes, const Options& options);
  void (*require_room)(uint64_t bytes, const Options& options) = require_host_memory;
  /// If not, messages are filled and checked through `copy`, and none is inline or has a marker.
  bool cpu_may_touch = true;
  void (*copy)(CopyDirection direction, void* to, const void* from, size_t bytes,
               const Options& options) = [](CopyDirection, void* to, const void* from, size_t bytes,
                                            const Options&) { std::memcpy(to, from, bytes); };
  void (*fill)(std::span<std::byte> bytes, uint8_t value, const Options& options) =
      [](std::span<std::byte> bytes, uint8_t value, const Options&) {
        std::memset(bytes.data(), value, bytes.size());
      };
  /// Optional. Without a descriptor, the memory is registered by its address.
  DmaBuf (*export_dmabuf)(std::span<std::byte> bytes, const Options& options) = nullptr;
};

extern const Source kGpuMemory;
extern const Source kReservedHugePages;
extern const Source kAnonymousMapping;
extern const Source kHeap;

}  // namespace rdmascope::memory
