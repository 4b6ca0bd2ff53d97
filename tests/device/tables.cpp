// A port's tables of GIDs and partition keys.

#include <infiniband/verbs.h>

#include "intercept.h"

namespace rdmascope::test_device {

INTERPOSE int ibv_query_gid(ibv_context* context, uint8_t port, int index, ibv_gid* gid) {
  return intercept_posix(__func__, [&] { return REAL(ibv_query_gid)(context, port, index, gid); });
}

INTERPOSE int _ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index,
                                ibv_gid_entry* entry, uint32_t flags, size_t size) {
  return intercept("ibv_query_gid_ex", [&] {
    return REAL(_ibv_query_gid_ex)(context, port, index, entry, flags, size);
  });
}

INTERPOSE ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t count,
                                       uint32_t flags, size_t size) {
  static Site& site = Site::named("ibv_query_gid_table", "call");
  const Call call(site);
  return call.fails() ? -errno : REAL(_ibv_query_gid_table)(context, entries, count, flags, size);
}

INTERPOSE int ibv_query_pkey(ibv_context* context, uint8_t port, int index, __be16* pkey) {
  return intercept_posix(__func__,
                         [&] { return REAL(ibv_query_pkey)(context, port, index, pkey); });
}

INTERPOSE int ibv_get_pkey_index(ibv_context* context, uint8_t port, __be16 pkey) {
  return intercept_posix(__func__, [&] { return REAL(ibv_get_pkey_index)(context, port, pkey); });
}

}  // namespace rdmascope::test_device
