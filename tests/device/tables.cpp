// A port's tables of GIDs and partition keys.

#include <algorithm>

#include "infiniband.h"
#include "intercept.h"

namespace rdmascope::test_device {

INTERPOSE int ibv_query_gid(ibv_context* context, uint8_t port, int index, ibv_gid* gid) {
  return intercept_posix(__func__, [&] {
    const subnet::Port* played = infiniband::seen_by_program(context);
    if (played == nullptr) return REAL(ibv_query_gid)(context, port, index, gid);
    *gid = index == 0 ? played->gid : ibv_gid{};
    return 0;
  });
}

INTERPOSE int _ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index,
                                ibv_gid_entry* entry, uint32_t flags, size_t size) {
  return intercept("ibv_query_gid_ex", [&] {
    const subnet::Port* played = infiniband::seen_by_program(context);
    if (played == nullptr) return REAL(_ibv_query_gid_ex)(context, port, index, entry, flags, size);
    if (index != 0) return ENODATA;
    *entry = infiniband::gid_entry(*played);
    return 0;
  });
}

INTERPOSE ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t count,
                                       uint32_t flags, size_t size) {
  static Site& site = Site::named("ibv_query_gid_table", "call");
  const Call call(site);
  if (call.fails()) return -errno;
  const subnet::Port* played = infiniband::seen_by_program(context);
  if (played == nullptr) return REAL(_ibv_query_gid_table)(context, entries, count, flags, size);
  if (count == 0) return -EINVAL;
  *entries = infiniband::gid_entry(*played);
  return 1;
}

INTERPOSE int ibv_query_pkey(ibv_context* context, uint8_t port, int index, __be16* pkey) {
  return intercept_posix(__func__, [&] {
    const subnet::Port* played = subnet::port_of(context);
    if (played == nullptr) return REAL(ibv_query_pkey)(context, port, index, pkey);
    if (static_cast<size_t>(index) >= played->keys.size()) {
      errno = ENOENT;
      return -1;
    }
    *pkey = htons(played->keys[static_cast<size_t>(index)]);
    return 0;
  });
}

INTERPOSE int ibv_get_pkey_index(ibv_context* context, uint8_t port, __be16 pkey) {
  return intercept_posix(__func__, [&] {
    const subnet::Port* played = subnet::port_of(context);
    if (played == nullptr) return REAL(ibv_get_pkey_index)(context, port, pkey);
    const auto found = std::ranges::find(played->keys, ntohs(pkey));
    if (found != played->keys.end()) return static_cast<int>(found - played->keys.begin());
    errno = ENOENT;
    return -1;
  });
}

}  // namespace rdmascope::test_device
