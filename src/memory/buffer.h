#pragma once

#include <span>

#include "base/stop.h"
#include "memory/source.h"

namespace rdmascope::memory {

/// Throws, with the remedy, unless this host can keep that many such buffers resident. Call it
/// for all of a run's buffers first: the kernel's answer to too many is to kill a process.
void require_memory(uint64_t bytes, uint64_t buffers, const Options& options);

/// Zeroed memory on pages of its own, none of them resident at first.
class Buffer {
 public:
  /// `bytes` may be 0. Throws with the remedy.
  Buffer(uint64_t bytes, const Options& options);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }

  /// The three below, each of which does what the options ask, if anything. Call it from the
  /// thread that will use the memory, which puts the pages on its NUMA node.
  void prepare(const Stop& stop) const;
  void prefault(const Stop& stop) const;
  void fill(const Stop& stop) const;
  void lock() const;

  bool has_page_faults() const {
    return options_.prefault != Prefault::none && options_.source().cpu_may_touch;
  }

  /// Without a descriptor, unless the memory is to be registered as a dma-buf.
  DmaBuf export_dmabuf() const { return export_dmabuf(bytes()); }
  DmaBuf export_dmabuf(std::span<std::byte> part) const;
  verbs::Mr register_on(ibv_pd& pd, unsigned access,
                        const verbs::RegistrationOptions& how = {}) const {
    return register_on(pd, access, how, export_dmabuf());
  }
  verbs::Mr register_on(ibv_pd& pd, unsigned access, const verbs::RegistrationOptions& how,
                        const DmaBuf& exported) const {
    return register_part(pd, bytes(), access, how, exported);
  }
  /// `exported` has the offset of that part.
  verbs::Mr register_part(ibv_pd& pd, std::span<std::byte> part, unsigned access,
                          const verbs::RegistrationOptions& how, const DmaBuf& exported) const;

 private:
  Options options_;
  size_t size_;
  Allocation allocation_;
  std::byte* data_ = nullptr;
};

/// mlx5 puts a message of up to 64 B into its completion, and copies it to the receive's buffer
/// with the CPU. A QP that is made while one of these lives, for memory that the CPU may not touch,
/// does not. Those for host memory keep it, since it is what makes their small messages fast.
class NoScatterToCqe {
 public:
  /// Throws a usage error if the user has asked for it in the environment.
  explicit NoScatterToCqe(const Options& options);
  NoScatterToCqe(const NoScatterToCqe&) = delete;
  NoScatterToCqe& operator=(const NoScatterToCqe&) = delete;
  ~NoScatterToCqe();

 private:
  bool is_holding_ = false;
};

}  // namespace rdmascope::memory
