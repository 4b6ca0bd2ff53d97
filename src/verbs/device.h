#pragma once

#include <string>
#include <vector>

#include "verbs/handles.h"

namespace rdmascope::verbs {

/// Null when the kernel has no RDMA at all.
DeviceList list_devices();
/// None in that case.
std::vector<std::string> device_names();

/// False if the kernel has devices, and none of them has rdma_cm, as no EFA has. It opens none.
bool host_may_have_cm();

/// What to throw when there is no device; it says how to get one.
Error no_device_error();

/// libibverbs does not list a device whose node it cannot find. If that is why `device` is missing,
/// this gives the fault that cause and its remedy.
Fault blaming_node(const std::string& device, Fault fault);

/// Throws an unsupported error if there is none of that name.
ibv_device& device_among(const DeviceList& list, const std::string& name);

/// A device that is listed, but not open.
class ListedDevice {
 public:
  explicit ListedDevice(const std::string& name) : device_(&device_among(list_, name)) {}

  ibv_device& get() const { return *device_; }

 private:
  DeviceList list_ = list_devices();
  ibv_device* device_;
};

/// An open device.
class Device {
 public:
  /// Throws an unsupported error if there is none of that name.
  explicit Device(const std::string& name) : Device(ListedDevice(name).get()) {}
  explicit Device(ibv_device& listed);

  const std::string& name() const { return name_; }
  ibv_context& context() const { return *context_; }
  const ibv_device_attr& limits() const { return limits_; }

 private:
  std::string name_;
  Context context_;
  ibv_device_attr limits_{};
};

}  // namespace rdmascope::verbs
