// The verbs objects that carry no work: the device only counts, faults and tracks their calls.

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "efa.h"
#include "gpu.h"
#include "journal.h"
#include "ledger.h"
#include "paging.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace rdmascope::test_device {
namespace {

ledger::Entry describe_mr(ibv_mr& mr) { return {"mr", {mr.context, mr.pd}, mr.handle}; }
ledger::Entry describe_ah(ibv_ah& ah) { return {"ah", {ah.context, ah.pd}, ah.handle}; }

bool is_dead_neighbour(const ibv_gid& gid) {
  std::array<char, INET_ADDRSTRLEN> text{};
  inet_ntop(AF_INET, &gid.raw[12], text.data(), text.size());
  return std::ranges::count(words_of("TEST_DEVICE_DEAD_NEIGHBOURS"), text.data()) > 0;
}

/// The PCI address of the device's function for Data Direct; empty without one.
std::string direct_address_of(const ibv_context& context) {
  const std::string start = std::string(context.device->name) + "=";
  for (const std::string& word : words_of("TEST_DEVICE_DIRECT")) {
    if (word.starts_with(start)) return word.substr(start.size());
  }
  return "";
}

}  // namespace

INTERPOSE ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return intercept(__func__, [&] {
    return ledger::created(REAL(ibv_alloc_pd)(context), [&](ibv_pd& pd) {
      return ledger::Entry{"pd", {context}, pd.handle};
    });
  });
}

INTERPOSE int ibv_dealloc_pd(ibv_pd* pd) {
  return intercept(__func__, [&] {
    return ledger::destroy(pd, "pd", [&] { return REAL(ibv_dealloc_pd)(pd); });
  });
}

INTERPOSE ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t length, int access) {
  // Not the library's own: it would come back in through ibv_reg_mr_iova2.
  return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<uintptr_t>(address),
                          static_cast<unsigned>(access));
}

INTERPOSE ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, uint64_t iova,
                                   unsigned access) {
  return intercept("ibv_reg_mr", [&] {
    if (const auto pointer = reinterpret_cast<uintptr_t>(address); gpu::holds(pointer))
      return ledger::created(gpu::register_peer_memory(*pd, pointer, length, access), describe_mr);
    if (settings().paging && (access & IBV_ACCESS_ON_DEMAND)) {
      return ledger::created(register_on_demand(*pd, address, length, access), describe_mr);
    }
    return ledger::created(REAL(ibv_reg_mr_iova2)(pd, address, length, iova, access), describe_mr);
  });
}

INTERPOSE ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                    int descriptor, int access) {
  return intercept(__func__, [&] {
    ibv_mr* region = REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, descriptor, access);
    if (region != nullptr) gpu::note_dmabuf_region(*region, descriptor);
    return ledger::created(region, describe_mr);
  });
}

INTERPOSE int mlx5dv_get_data_direct_sysfs_path(ibv_context* context, char* path, size_t room) {
  const std::string address = direct_address_of(*context);
  std::snprintf(path, room, "/devices/pci0000:00/%s", address.c_str());
  return address.empty() ? ENODEV : 0;
}

INTERPOSE ibv_mr* mlx5dv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                       int descriptor, int access, int own_access) {
  return intercept(__func__, [&]() -> ibv_mr* {
    constexpr uint64_t kGranule = 2 << 20;
    if (direct_address_of(*pd->context).empty() || own_access != 1 || offset != 0 ||
        iova % kGranule != 0 || length % kGranule != 0 ||
        gpu::last_export_is_over_pcie() != settings().has_grace) {
      errno = violation(EOPNOTSUPP, "Data Direct for what is not whole 2 MiB, mapped over PCIe");
      return nullptr;
    }
    record("registration", "direct");
    return ibv_reg_dmabuf_mr(pd, offset, length, iova, descriptor, access);
  });
}

INTERPOSE int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length,
                           int access) {
  // -1 is IBV_REREG_MR_ERR_INPUT: the old region is still valid.
  return intercept_posix(__func__, [&] {
    const int result = settings().paging
                           ? change_region(*mr, flags, pd, address, length, access)
                           : REAL(ibv_rereg_mr)(mr, flags, pd, address, length, access);
    if (result == 0) ledger::add(mr, describe_mr(*mr));
    return result;
  });
}

INTERPOSE int ibv_dereg_mr(ibv_mr* mr) {
  return intercept(__func__, [&] {
    return ledger::destroy(mr, "mr", [&] {
      forget_region(*mr);
      gpu::forget(*mr);
      return REAL(ibv_dereg_mr)(mr);
    });
  });
}

INTERPOSE ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return intercept(__func__, [&]() -> ibv_ah* {
    if (settings().efa && attr->is_global == 0) {
      errno = violation(EINVAL, "an address without a GID, which is all that EFA has");
      return nullptr;
    }
    if (is_dead_neighbour(attr->grh.dgid)) {
      if (settings().bnxt_re && !ledger::handles(pd->context, "qp").empty())
        violation(EBUSY, "a context with QPs waits for a dead neighbour, and holds its one lock");
      errno = ETIMEDOUT;
      return nullptr;
    }
    ibv_ah* ah = ledger::created(REAL(ibv_create_ah)(pd, attr), describe_ah);
    if (settings().efa) efa::note_address(ah, *attr);
    return ah;
  });
}

INTERPOSE ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port) {
  return intercept(__func__, [&] {
    return ledger::created(REAL(ibv_create_ah_from_wc)(pd, wc, grh, port), describe_ah);
  });
}

INTERPOSE int ibv_destroy_ah(ibv_ah* ah) {
  return intercept(__func__, [&] {
    return ledger::destroy(ah, "ah", [&] { return REAL(ibv_destroy_ah)(ah); });
  });
}

INTERPOSE ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return intercept(__func__, [&] {
    return ledger::created(REAL(ibv_create_comp_channel)(context), [&](ibv_comp_channel&) {
      return ledger::Entry{"completion channel", {context}};
    });
  });
}

INTERPOSE int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return intercept(__func__, [&] {
    return ledger::destroy(channel, "completion channel",
                           [&] { return REAL(ibv_destroy_comp_channel)(channel); });
  });
}

}  // namespace rdmascope::test_device
