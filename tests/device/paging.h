#pragma once

#include <infiniband/verbs.h>

#include <span>

/// Stand-ins for what few devices do with memory regions: on-demand paging, prefetching and
/// re-registration. Underneath, each is an ordinary region that stays as it is.
namespace rdmascope::test_device {

void advertise_paging(ibv_odp_caps& caps);

// These answer as ibv_reg_mr, ibv_advise_mr and ibv_rereg_mr do.
ibv_mr* register_on_demand(ibv_pd& pd, void* address, size_t length, unsigned access);
int check_advice(const ibv_pd& pd, ibv_advise_mr_advice advice, uint32_t flags,
                 std::span<const ibv_sge> ranges);
int change_region(ibv_mr& mr, int flags, ibv_pd* pd, void* address, size_t length, int access);

void forget_region(const ibv_mr& mr);

}  // namespace rdmascope::test_device
