#include "verbs/device.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/limits.h"
#include "host/sysfs.h"

namespace rdmascope::verbs {
namespace {

Context open_listed(ibv_device& device) {
  const std::string action = std::string("open ") + ibv_get_device_name(&device);
  return own<Context>(ibv_open_device(&device), action.c_str(), calls::kOpenDevice);
}

}  // namespace

DeviceList list_devices() {
  DeviceList list(ibv_get_device_list(nullptr));
  int error_number = errno;
  if (list) {
    // With one descriptor left, libibverbs cannot read which providers to load, and lists nothing.
    if (*list != nullptr || host::can_open_two_files()) return list;
    error_number = EMFILE;
  } else if (error_number == ENOSYS || error_number == ENOENT) {
    if (access("/sys/class/infiniband_verbs/abi_version", R_OK) != 0) return list;
    error_number = EMFILE;  // libibverbs blames the kernel when it cannot open that folder
  }
  throw call_error("could not list the RDMA devices", "ibv_get_device_list", error_number);
}

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  const DeviceList list = list_devices();
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    names.emplace_back(ibv_get_device_name(*device));
  }
  return names;
}

bool host_may_have_cm() {
  const std::vector<std::string> known = host::list_directory(host::device_directory(""));
  return known.empty() || std::ranges::any_of(known, [](const std::string& device) {
           return host::read_number(host::device_directory(device) / "node_type") !=
                  IBV_NODE_UNSPECIFIED;
         });
}

Fault blaming_node(const std::string& device, Fault fault) {
  const auto directory = host::uverbs_directory_of(device);
  if (const auto trouble = directory ? host::node_trouble(directory->filename()) : std::nullopt) {
    fault.cause = trouble->cause;
    fault.remedy = trouble->remedy;
  }
  return fault;
}

Error no_device_error() {
  Fault fault{.kind = FaultKind::unsupported,
              .message = "there is no RDMA device",
              .call = "ibv_get_device_list",
              .cause = "the kernel has no RDMA adapter, or its driver is not loaded",
              .remedy =
                  "load the adapter's driver, or make a Soft-RoCE device: sudo modprobe rdma_rxe "
                  "&& sudo rdma link add rxe0 type rxe netdev eth0"};
  if (const auto known = host::list_directory(host::device_directory("")); !known.empty()) {
    fault.cause =
        fmt::format("the kernel has {}, but libibverbs cannot use it", fmt::join(known, ", "));
    fault.remedy =
        "install ibverbs-providers and run sudo modprobe ib_uverbs; give a container "
        "/dev/infiniband";
    return Error(blaming_node(known.front(), std::move(fault)));
  }
  return Error(fault);
}

ibv_device& device_among(const DeviceList& list, const std::string& name) {
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    if (name == ibv_get_device_name(*device)) return **device;
  }
  const auto names = device_names();
  if (names.empty()) throw no_device_error();
  throw unsupported_error("there is no RDMA device " + name,
                          fmt::format("this host has {}", fmt::join(names, ", ")),
                          "name one of those with --device");
}

Device::Device(ibv_device& listed)
    : name_(ibv_get_device_name(&listed)), context_(open_listed(listed)) {
  require(ibv_query_device(context_.get(), &limits_), "read the device's limits",
          "ibv_query_device");
}

}  // namespace rdmascope::verbs
