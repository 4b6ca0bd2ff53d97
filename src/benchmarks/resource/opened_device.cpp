#include "benchmarks/resource/opened_device.h"

#include <fmt/format.h>

#include "base/units.h"
#include "verbs/netlink.h"

namespace rdmascope::benchmarks::resource {
namespace {

verbs::Context open_for(const Kind& kind, ibv_device& device) {
  if (kind.open != nullptr) return kind.open(device);
  return verbs::own<verbs::Context>(ibv_open_device(&device), "open the device",
                                    calls::kOpenDevice);
}

}  // namespace

OpenedDevice::OpenedDevice(const Options& options, const verbs::Endpoint& chosen)
    : endpoint(chosen),
      device(chosen.port.device),
      context(open_for(kind_of(options), device.get())),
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

}  // namespace rdmascope::benchmarks::resource
