#pragma once

#include "verbs/handles.h"

// Amazon's EFA. Its library is opened at run time, so that no other host needs it.
namespace rdmascope::verbs {

struct EfaAbilities {
  bool reads = false;
  bool writes = false;
  uint32_t largest_read_or_write = 0;
};

/// Throws if the library is missing or the query fails.
EfaAbilities query_efa(ibv_context& context);

/// Null, with errno set, if it fails.
ibv_qp* try_create_srd_qp(ibv_context& context, ibv_qp_init_attr_ex& attributes);

}  // namespace rdmascope::verbs
