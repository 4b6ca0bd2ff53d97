#include "verbs/memory_region.h"

#include "base/units.h"

namespace rdmascope::verbs {

void RegistrationOptions::validate() const {
  if (prefetch && odp == Odp::off) {
    throw usage_error("--prefetch is for on-demand paging", "add --odp explicit");
  }
}

ibv_odp_caps require_odp(ibv_context& context, const RegistrationOptions& options) {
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

Registration::Registration(std::span<std::byte> memory, unsigned wanted_access,
                           const RegistrationOptions& options, const DmaBuf& exported)
    : address(options.odp == Odp::implicit ? nullptr : memory.data()),
      length(options.odp == Odp::implicit ? SIZE_MAX : memory.size()),
      access(wanted_access),
      descriptor(exported.descriptor.get()),
      offset(exported.offset) {
  if (options.odp != Odp::off) access |= IBV_ACCESS_ON_DEMAND;
  if (descriptor >= 0) newer::kRegDmabufMr.require("registering a dma-buf");
  if (!options.relaxed_ordering) return;
  newer::kRegMrIova2.require("relaxed ordering");
  access |= IBV_ACCESS_RELAXED_ORDERING;
}

void prefetch(ibv_mr& region, std::span<std::byte> memory) {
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

Mr register_memory(ibv_pd& pd, std::span<std::byte> memory, unsigned access,
                   const RegistrationOptions& options, const DmaBuf& exported) {
  require_odp(*pd.context, options);
  const std::string action = "register " + format_size(memory.size());
  const Registration registration(memory, access, options, exported);
  Mr region = own<Mr>(registration.attempt(pd), action.c_str(), registration.call());
  if (options.prefetch) prefetch(*region, memory);
  return region;
}

}  // namespace rdmascope::verbs
