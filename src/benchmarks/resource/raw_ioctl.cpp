#include "benchmarks/resource/raw_ioctl.h"

#include <limits>
#include <new>

#include "verbs/handles.h"

namespace rdmascope::benchmarks::resource {

RawRequest::RawRequest(const ibv_context& context, uint32_t driver_id, uint16_t object,
                       uint16_t method)
    : descriptor_(context.cmd_fd) {
  header().length = sizeof(ib_uverbs_ioctl_hdr);
  header().object_id = object;
  header().method_id = method;
  header().driver_id = driver_id;
}

void RawRequest::add(uint16_t attribute, uint64_t data, uint16_t length) {
  auto* added = new (&bytes_.at(header().length)) ib_uverbs_attr{};
  added->attr_id = attribute;
  added->len = length;
  added->flags = UVERBS_ATTR_F_MANDATORY;
  added->data = data;
  header().length += sizeof(ib_uverbs_attr);
  ++header().num_attrs;
}

std::vector<uint32_t> list_handles(const ibv_context& context, uint32_t driver_id,
                                   uint16_t object) {
  // An attribute's length has 16 bits.
  std::vector<uint32_t> handles(std::numeric_limits<uint16_t>::max() / sizeof(uint32_t));
  uint32_t total = 0;
  RawRequest request(context, driver_id, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES);
  request.add(UVERBS_ATTR_INFO_OBJECT_ID, object, sizeof(uint64_t));
  request.add(UVERBS_ATTR_INFO_TOTAL_HANDLES, reinterpret_cast<uintptr_t>(&total), sizeof total);
  request.add(UVERBS_ATTR_INFO_HANDLES_LIST, reinterpret_cast<uintptr_t>(handles.data()),
              static_cast<uint16_t>(handles.size() * sizeof(uint32_t)));
  verbs::require(request.send(), "list the context's objects", "ioctl");
  handles.resize(std::min<uint64_t>(total, handles.size()));
  return handles;
}

}  // namespace rdmascope::benchmarks::resource
