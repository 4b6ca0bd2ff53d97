#pragma once

#include "benchmarks/resource/kind.h"
#include "verbs/endpoint.h"

namespace rdmascope::benchmarks::resource {

/// A context and a PD, opened for one measurement: a raw ioctl leaves the library's view of a
/// context out of date, so none is ever used again.
struct OpenedDevice {
  OpenedDevice(const Options& options, const verbs::Endpoint& chosen);

  /// Throws an unsupported error if `option` asks for more than the device's `limit_name` allows.
  void require_within(std::string_view option, uint64_t asked, std::string_view limit_name,
                      uint64_t most) const;

  verbs::Endpoint endpoint;
  verbs::ListedDevice device;
  verbs::Context context;
  verbs::Pd pd;
  ibv_device_attr_ex attributes{};
  /// Known only under --destroy ioctl.
  uint32_t driver_id = 0;
};

}  // namespace rdmascope::benchmarks::resource
