#include "benchmarks/resource/opened_device.h"

#include <fmt/format.h>

#include <limits>
#include <new>

#include "base/units.h"
#include "verbs/netlink.h"

namespace rdmascope::benchmarks::resource {

verbs::Context open_ordinary_context(ibv_device& device) {
  return verbs::own<verbs::Context>(ibv_open_device(&device), "open the device",
                                    calls::kOpenDevice);
}

OpenedDevice::OpenedDevice(const Options& options, const verbs::Endpoint& chosen)
    : endpoint(chosen),
      device(chosen.port.device),
      context(kind_of(options).open(device.get())),
      pd(verbs::allocate_pd(*context)) {
  verbs::require(ibv_query_device_ex(context.get(), nullptr, &attributes),
                 "read the device's limits", "ibv_query_device_ex");
  if (options.destroy == Destroy::ioctl) driver_id = verbs::driver_id_of(device.get());
}

void OpenedDevice::require_within(std::string_view option, uint64_t asked,
                                  std::string_view limit_name, uint64_t most) const {
  // A device that has none of the kind declares 0, and its refusal says more.
  if (asked <= most || most == 0) return;
  throw unsupported_error(
      fmt::format("--{} {} is more than {} allows", option, asked, endpoint.port.device),
      fmt::format("its {} is {}", limit_name, format_count(most)),
      fmt::format("give --{} {} or less", option, most));
}

std::vector<uint32_t> OpenedDevice::list_handles(uint16_t object) const {
  // An attribute's length has 16 bits.
  std::vector<uint32_t> handles(std::numeric_limits<uint16_t>::max() / sizeof(uint32_t));
  uint32_t total = 0;
  RawRequest request(*this, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES);
  request.add(UVERBS_ATTR_INFO_OBJECT_ID, object, sizeof(uint64_t));
  request.add(UVERBS_ATTR_INFO_TOTAL_HANDLES, reinterpret_cast<uintptr_t>(&total), sizeof total);
  request.add(UVERBS_ATTR_INFO_HANDLES_LIST, reinterpret_cast<uintptr_t>(handles.data()),
              static_cast<uint16_t>(handles.size() * sizeof(uint32_t)));
  verbs::require(request.send(), "list the context's objects", "ioctl");
  handles.resize(std::min<uint64_t>(total, handles.size()));
  return handles;
}

RawRequest::RawRequest(const OpenedDevice& opened, uint16_t object, uint16_t method)
    : descriptor_(opened.context->cmd_fd) {
  header().length = sizeof(ib_uverbs_ioctl_hdr);
  header().object_id = object;
  header().method_id = method;
  header().driver_id = opened.driver_id;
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

}  // namespace rdmascope::benchmarks::resource
