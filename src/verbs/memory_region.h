#pragma once

#include <span>

#include "base/units.h"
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
  void validate() const {
    if (prefetch && odp == Odp::off) {
      throw usage_error("--prefetch is for on-demand paging", "add --odp explicit");
    }
  }
};

/// Whether this host's libibverbs can register memory with relaxed ordering.
inline bool can_relax_ordering() { return static_cast<bool>(newer::kRegMrIova2); }

/// Throws an unsupported error unless the device has the paging that the options ask for. If they
/// ask for any, it gives what the device offers.
inline ibv_odp_caps require_odp(ibv_context& context, const RegistrationOptions& options) {
  if (options.odp == Odp::off) return {};
  ibv_device_attr_ex attributes{};
  require(ibv_query_device_ex(&context, nullptr, &attributes), "read the device's abilities",
          "ibv_query_device_ex");
  const ibv_odp_caps& caps = attributes.odp_caps;
  const std::string device = ibv_get_device_name(context.device);
  if ((caps.general_caps & IBV_ODP_SUPPORT) == 0) {
    throw unsupported_error(device + " has no on-demand paging (ODP)",
                            "the device, its driver or this kernel does not offer it",
                            "leave --odp out; Soft-RoCE has it only on recent kernels");
  }
  if (options.odp == Odp::implicit && (caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) == 0) {
    throw unsupported_error(device + " has no implicit on-demand paging (ODP)",
                            "it pages only ranges that are registered", "use --odp explicit");
  }
  return caps;
}

/// A dma-buf, and where in it the memory that was asked for starts.
struct DmaBuf {
  Descriptor descriptor;
  uint64_t offset = 0;
  /// Its length, if it is for Data Direct, which registers only a whole dma-buf.
  uint64_t direct_bytes = 0;
};

/// Null with an rdma-core before 54, as is the next.
inline auto* direct_registration() {
  using Function = ibv_mr*(ibv_pd*, uint64_t, size_t, uint64_t, int, int, int);
  static auto* const kFunction =
      host::function_of<Function>("libmlx5.so.1", "mlx5dv_reg_dmabuf_mr");
  return kFunction;
}

inline auto* direct_path_query() {
  using Function = int(ibv_context*, char*, size_t);
  return host::function_of<Function>("libmlx5.so.1", "mlx5dv_get_data_direct_sysfs_path");
}

constexpr Call dmabuf_call(bool is_direct) {
  return is_direct ? "mlx5dv_reg_dmabuf_mr" : "ibv_reg_dmabuf_mr";
}

/// The arguments of ibv_reg_mr or ibv_reg_dmabuf_mr, for a caller that times that call alone.
struct Registration {
  /// Throws an unsupported error if libibverbs is too old for them.
  Registration(std::span<std::byte> memory, unsigned wanted_access,
               const RegistrationOptions& options, const DmaBuf& exported = {})
      : address(options.odp == Odp::implicit ? nullptr : memory.data()),
        length(options.odp == Odp::implicit ? SIZE_MAX : memory.size()),
        access(wanted_access),
        descriptor(exported.descriptor.get()),
        offset(exported.offset),
        direct_bytes(exported.direct_bytes) {
    if (options.odp != Odp::off) access |= IBV_ACCESS_ON_DEMAND;
    if (descriptor >= 0) newer::kRegDmabufMr.require("registering a dma-buf");
    if (!options.relaxed_ordering) return;
    newer::kRegMrIova2.require("relaxed ordering");
    access |= IBV_ACCESS_RELAXED_ORDERING;
  }

  /// Null, with errno set, if it fails.
  ibv_mr* attempt(ibv_pd& pd) const {
    const auto iova = reinterpret_cast<uintptr_t>(address);
    const auto flags = static_cast<int>(access);
    constexpr int kDataDirect = 1;
    if (direct_bytes > 0)
      return direct_registration()(&pd, 0, direct_bytes, iova - offset, descriptor, flags,
                                   kDataDirect);
    if (descriptor >= 0) return newer::kRegDmabufMr(&pd, offset, length, iova, descriptor, flags);
    return newer::kRegMrIova2 ? newer::kRegMrIova2(&pd, address, length, iova, access)
                              : (ibv_reg_mr)(&pd, address, length, flags);
  }
  Call call() const { return descriptor < 0 ? calls::kRegMr : dmabuf_call(direct_bytes > 0); }

  void* address;
  size_t length;
  unsigned access;
  int descriptor;
  uint64_t offset;
  uint64_t direct_bytes;
};

/// Has the device fault `memory` in for writing, and waits until it has. Throws.
inline void prefetch(ibv_mr& region, std::span<std::byte> memory) {
  // A range's length has 32 bits.
  for (size_t done = 0; done < memory.size(); done += kGiB) {
    ibv_sge range{.addr = reinterpret_cast<uintptr_t>(memory.data() + done),
                  .length = static_cast<uint32_t>(std::min<uint64_t>(kGiB, memory.size() - done)),
                  .lkey = region.lkey};
    require(ibv_advise_mr(region.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH,
                          &range, 1),
            "prefetch the memory", "ibv_advise_mr");
  }
}

/// Registers `memory`, which must not be empty, and prefetches it if asked to. Throws. An implicit
/// region starts at address 0, so tell a peer `memory`'s address and not the region's.
inline Mr register_memory(ibv_pd& pd, std::span<std::byte> memory, unsigned access,
                          const RegistrationOptions& options = {}, const DmaBuf& exported = {}) {
  require_odp(*pd.context, options);
  const std::string action = "register " + format_size(memory.size());
  const Registration registration(memory, access, options, exported);
  Mr region = own<Mr>(registration.attempt(pd), action.c_str(), registration.call());
  if (options.prefetch) prefetch(*region, memory);
  return region;
}

}  // namespace rdmascope::verbs
