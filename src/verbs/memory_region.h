#pragma once

#include <span>

#include "options/table.h"
#include "verbs/handles.h"
#include "verbs/newer_calls.h"

namespace rdmascope::verbs {

enum class Odp { off, explicit_range, implicit };

/// How memory is registered.
struct RegistrationOptions {
  Odp odp = Odp::off;
  bool prefetch = false;
  bool relaxed_ordering = false;

  void describe(options::Table& table) {
    table.choice("odp", odp, {"off", "explicit", "implicit"},
                 "on-demand paging: of the buffer, or of the whole address space");
    table.flag("prefetch", prefetch, "with --odp, have the device fault the pages in beforehand");
    table.flag("relaxed-ordering", relaxed_ordering, "let the device reorder its writes to memory");
  }
  /// Throws a usage error.
  void validate() const;
};

/// Whether this host's libibverbs can register memory with relaxed ordering.
inline bool can_relax_ordering() { return static_cast<bool>(newer::kRegMrIova2); }

/// Throws an unsupported error unless the device has the paging that the options ask for. If they
/// ask for any, it gives what the device offers.
ibv_odp_caps require_odp(ibv_context& context, const RegistrationOptions& options);

/// A dma-buf, and where in it the memory that was asked for starts.
struct DmaBuf {
  Descriptor descriptor;
  uint64_t offset = 0;
};

constexpr const char* kRegisterDmaBuf = "ibv_reg_dmabuf_mr";

/// The arguments of ibv_reg_mr or ibv_reg_dmabuf_mr, for a caller that times that call alone.
struct Registration {
  /// Throws an unsupported error if libibverbs is too old for them.
  Registration(std::span<std::byte> memory, unsigned wanted_access,
               const RegistrationOptions& options, const DmaBuf& exported = {});

  /// Null, with errno set, if it fails.
  ibv_mr* attempt(ibv_pd& pd) const {
    const auto iova = reinterpret_cast<uintptr_t>(address);
    const auto flags = static_cast<int>(access);
    if (descriptor >= 0) return newer::kRegDmabufMr(&pd, offset, length, iova, descriptor, flags);
    return newer::kRegMrIova2 ? newer::kRegMrIova2(&pd, address, length, iova, access)
                              : (ibv_reg_mr)(&pd, address, length, flags);
  }
  Call call() const { return descriptor < 0 ? calls::kRegMr : Call(kRegisterDmaBuf); }

  void* address;
  size_t length;
  unsigned access;
  int descriptor;
  uint64_t offset;
};

/// Has the device fault `memory` in for writing, and waits until it has. Throws.
void prefetch(ibv_mr& region, std::span<std::byte> memory);

/// Registers `memory`, which must not be empty, and prefetches it if asked to. Throws. An implicit
/// region starts at address 0, so tell a peer `memory`'s address and not the region's.
Mr register_memory(ibv_pd& pd, std::span<std::byte> memory, unsigned access,
                   const RegistrationOptions& options = {}, const DmaBuf& exported = {});

}  // namespace rdmascope::verbs
