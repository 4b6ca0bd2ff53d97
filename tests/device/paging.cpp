#include "paging.h"

#include <map>
#include <mutex>

#include "journal.h"
#include "ledger.h"

namespace rdmascope::test_device {
namespace {

struct OnDemandRegion {
  const ibv_mr* mr;
  bool is_writable;
};

std::mutex on_demand_mutex;

std::map<uint32_t, OnDemandRegion>& on_demand_by_key() {
  static auto& regions = *new std::map<uint32_t, OnDemandRegion>;
  return regions;
}

bool covers(const ibv_mr& mr, const ibv_sge& range) {
  const auto start = reinterpret_cast<uintptr_t>(mr.addr);
  return range.length > 0 && range.addr >= start && range.addr - start + range.length <= mr.length;
}

int refuse_change(const char* reason) {
  violation(EINVAL, "ibv_rereg_mr: %s", reason);
  return IBV_REREG_MR_ERR_INPUT;
}

}  // namespace

void advertise_paging(ibv_odp_caps& caps) {
  caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
}

ibv_mr* register_on_demand(ibv_pd& pd, void* address, size_t length, unsigned access) {
  if (length == 0 || (address == nullptr) != (length == SIZE_MAX)) {
    violation(EINVAL, "ibv_reg_mr: neither a range, nor address 0 with length SIZE_MAX");
    return nullptr;
  }
  alignas(4096) static char underneath;
  ibv_mr* mr = REAL(ibv_reg_mr_iova2)(&pd, &underneath, 1, 0, 0);
  if (mr == nullptr) return nullptr;
  mr->addr = address;
  mr->length = length;
  const std::lock_guard lock(on_demand_mutex);
  on_demand_by_key()[mr->lkey] = {mr, (access & IBV_ACCESS_LOCAL_WRITE) != 0};
  return mr;
}

int check_advice(const ibv_pd& pd, ibv_advise_mr_advice advice, uint32_t flags,
                 std::span<const ibv_sge> ranges) {
  if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT || ranges.empty() ||
      (flags & ~uint32_t{IBV_ADVISE_MR_FLAG_FLUSH}) != 0) {
    return violation(EINVAL, "ibv_advise_mr: unknown advice or flags, or no range");
  }
  const std::lock_guard lock(on_demand_mutex);
  for (const ibv_sge& range : ranges) {
    const auto found = on_demand_by_key().find(range.lkey);
    if (found == on_demand_by_key().end() || found->second.mr->pd != &pd ||
        !covers(*found->second.mr, range)) {
      return violation(EFAULT, "ibv_advise_mr: no on-demand region of this PD covers the range");
    }
    if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE && !found->second.is_writable) {
      return violation(EPERM, "ibv_advise_mr: the region may not be written");
    }
  }
  return 0;
}

int change_region(ibv_mr& mr, int flags, ibv_pd* pd, void* address, size_t length, int access) {
  if (!ledger::is_live(&mr, "mr")) return refuse_change("the region is dead");
  if (flags == 0 || (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED)) return refuse_change("unknown flags");
  if (access != 0 && !(flags & IBV_REREG_MR_CHANGE_ACCESS)) return refuse_change("unasked access");
  if ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE)) {
    return refuse_change("remote write needs local write");
  }
  if (flags & IBV_REREG_MR_CHANGE_PD) {
    if (!ledger::is_live(pd, "pd") || pd->context != mr.context) return refuse_change("no such PD");
    mr.pd = pd;
  }
  if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
    if (address == nullptr || length == 0) return refuse_change("no new range");
    mr.addr = address;
    mr.length = length;
  }
  return 0;
}

void forget_region(const ibv_mr& mr) {
  const std::lock_guard lock(on_demand_mutex);
  on_demand_by_key().erase(mr.lkey);
}

}  // namespace rdmascope::test_device
