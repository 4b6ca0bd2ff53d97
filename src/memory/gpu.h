#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "host/facts.h"
#include "verbs/memory_region.h"

namespace rdmascope::memory {

class GpuDriver;

struct Gpu {
  const GpuDriver* driver = nullptr;
  /// As its driver counts, which CUDA_VISIBLE_DEVICES and its like change.
  int index = 0;
  std::string name;
  std::string address;
  /// Why it cannot export a dma-buf; empty if it says that it can.
  std::string dmabuf_obstacle;
  /// It shares the CPU's memory over C2C, as with Grace, and a port reaches it that way.
  bool is_coherent = false;

  /// "cuda:0"
  std::string label() const;
  host::GpuFacts describe() const;
};

using verbs::DmaBuf;

enum class CopyDirection { into_buffer, out_of_buffer };

/// A vendor's library, opened at run time. All members are thread-safe, and throw with the remedy.
/// The process must not fork and go on using it.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;

  /// "cuda" or "rocm", as --memory names it.
  virtual std::string_view kind() const = 0;
  /// At least one.
  const std::vector<Gpu>& gpus() const { return gpus_; }
  /// "CUDA 12.4"
  const std::string& version() const { return version_; }
  /// The files of which one shows that ibv_reg_mr takes its pointers, and how to get one.
  virtual std::vector<const char*> peer_memory_files() const = 0;
  virtual std::string_view peer_memory_remedy() const = 0;
  /// For a driver that lends a port a dma-buf by moving it into the host's memory, where there is
  /// no path between the two: a file with the bytes that it holds there. Otherwise empty.
  virtual std::string host_bytes_file(const Gpu& /*gpu*/) const { return ""; }

  /// Null if the GPU has too little memory.
  virtual std::byte* allocate(const Gpu& gpu, uint64_t bytes) const = 0;
  virtual void release(const Gpu& gpu, void* start) const noexcept = 0;
  virtual std::optional<uint64_t> free_bytes(const Gpu& gpu) const = 0;
  /// These two return once the bytes are there. A copy out sees all that a port has written.
  virtual void fill(const Gpu& gpu, std::span<std::byte> bytes, uint8_t value) const = 0;
  virtual void copy(const Gpu& gpu, CopyDirection direction, void* to, const void* from,
                    size_t bytes) const = 0;
  /// `pages` are whole pages of the host. `over_pcie` is for a GPU that has another way too.
  virtual DmaBuf export_pages(const Gpu& gpu, std::span<std::byte> pages, bool over_pcie) const = 0;

 protected:
  /// For a call of its library that returned `code`, or that the library lacks.
  static Fault fault_of(std::string action, const char* call, std::optional<int> code,
                        const char* meaning);

  std::vector<Gpu> gpus_;
  std::string version_;
};

/// Gives a registration that failed the cause that fits a GPU's memory, which no limit on locked
/// memory is.
Fault gpu_registration_fault(const Gpu& gpu, Fault fault);

// Each starts its driver at the first call, and throws an unsupported error if there is no GPU.
const GpuDriver& cuda_driver();
const GpuDriver& rocm_driver();

inline constexpr std::array<std::pair<std::string_view, const GpuDriver& (*)()>, 2> kGpuDrivers{
    {{"cuda", cuda_driver}, {"rocm", rocm_driver}}};

}  // namespace rdmascope::memory
