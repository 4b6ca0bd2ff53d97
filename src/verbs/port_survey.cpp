// Listing a host's ports, with or without opening their devices.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "host/sysfs.h"
#include "verbs/device_filter.h"
#include "verbs/gid_table.h"
#include "verbs/line_rate.h"
#include "verbs/port.h"

namespace rdmascope::verbs {
namespace {

uint16_t read_hexadecimal(const std::filesystem::path& path) {
  return static_cast<uint16_t>(std::strtoul(host::read_line(path).c_str(), nullptr, 16));
}

uint8_t link_layer_in(const std::filesystem::path& directory) {
  const std::string name = host::read_line(directory / "link_layer");
  if (name == "InfiniBand") return IBV_LINK_LAYER_INFINIBAND;
  return name == "Ethernet" ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_UNSPECIFIED;
}

std::vector<uint16_t> partition_keys_in(const std::filesystem::path& directory) {
  std::vector<uint16_t> keys;
  for (size_t index = 0; index < keys.size() + kLongestGap; ++index) {
    const uint16_t key = read_hexadecimal(directory / "pkeys" / std::to_string(index));
    if (partition_of(key) == 0) continue;
    keys.resize(index);
    keys.push_back(key);
  }
  return keys;
}

std::vector<Port> ports_in_sysfs(ibv_device& device,
                                 std::span<const host::InterfaceAddress> locals) {
  const std::string name = ibv_get_device_name(&device);
  std::vector<Port> ports;
  // Opening it says why a container may see a device and yet not use it.
  if (access((std::string("/dev/infiniband/") + device.dev_name).c_str(), R_OK | W_OK) != 0)
    return ports_of(Device(device));
  for (uint8_t number = 1; number != 0; ++number) {
    const std::filesystem::path directory = host::port_directory(name, number);
    const auto state = host::read_number(directory / "state");
    if (!state) break;
    Port& port =
        ports.emplace_back(Port{.device = name,
                                .number = number,
                                .is_iwarp = device.transport_type == IBV_TRANSPORT_IWARP,
                                .attributes = {.state = static_cast<ibv_port_state>(*state),
                                               .lid = read_hexadecimal(directory / "lid"),
                                               .link_layer = link_layer_in(directory)}});
    adopt_gids(port, gids_in_sysfs(port, kLongestGap), device, locals);
    if (port.fabric() == Fabric::infiniband && port.is_active())
      port.partition_keys = partition_keys_in(directory);
    // "100 Gb/sec (4X EDR)"
    const double gigabits = std::strtod(host::read_line(directory / "rate").c_str(), nullptr);
    port.line_rate = line_rate_from(
        port.fabric(),
        {.of_interface = rate_of_interface(port.interface), .of_lanes = gigabits * 1e9});
  }
  // A sandbox may hide sysfs.
  return ports.empty() ? ports_of(Device(device)) : ports;
}

void keep_allowed(std::vector<Port>& ports, const std::vector<std::string>& devices,
                  const std::string& list, const std::string& option) {
  const DeviceFilter filter(list, option);
  if (devices.empty() && !list.empty()) throw no_device_error();
  std::vector<DeviceFilter::PortName> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back({port.device, port.number});
  const std::string here = fmt::format("this host has {}", fmt::join(devices, ", "));
  if (const auto unknown = filter.unmatched(names, devices); !unknown.empty()) {
    const bool is_port = unknown.front().find(':') != std::string::npos;
    const Error error = unsupported_error(
        fmt::format("there is no RDMA {} {}", is_port ? "port" : "device",
                    fmt::join(unknown, ", ")),
        here,
        fmt::format("name one of those with {}; rdmascope devices shows their ports", option));
    throw Error(blaming_node(unknown.front().substr(0, unknown.front().find(':')), error.fault()));
  }
  std::erase_if(ports, [&](const Port& port) {
    return !filter.allows({port.device, port.number}, devices);
  });
  if (ports.empty() && !list.empty())
    throw unsupported_error(option + " " + list + " leaves no RDMA port", here, "exclude fewer");
}

std::vector<Port> read_ports(const std::function<std::vector<Port>(ibv_device&)>& read,
                             const std::string& list, const std::string& option) {
  const DeviceFilter filter(list, option);
  const DeviceList listed = list_devices();
  std::vector<std::string> devices;
  for (ibv_device** device = listed.get(); device != nullptr && *device != nullptr; ++device)
    devices.emplace_back(ibv_get_device_name(*device));
  std::vector<Port> ports;
  std::exception_ptr first_failure;
  for (const std::string& name : devices) {
    if (!filter.may_allow(name, devices)) continue;
    try {
      std::ranges::move(read(device_among(listed, name)), std::back_inserter(ports));
    } catch (const Error&) {
      // A container may be given only some of its host's devices.
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (ports.empty() && first_failure) std::rethrow_exception(first_failure);
  keep_allowed(ports, devices, list, option);
  return ports;
}

}  // namespace

std::vector<Port> all_ports(const std::string& list) {
  return read_ports([](ibv_device& device) { return ports_of(Device(device)); }, list, "--device");
}

std::vector<Port> survey_ports(const std::string& list, const std::string& option) {
  const auto locals = host::interface_addresses();
  std::vector<Port> ports =
      read_ports([&](ibv_device& device) { return ports_in_sysfs(device, locals); }, list, option);
  // An open device's table may have what lies beyond a long gap.
  if (!ports.empty() &&
      std::ranges::all_of(ports, [](const Port& port) { return port.gids.empty(); }))
    return all_ports(list);
  return ports;
}

std::vector<Port> ports_named(std::vector<Port> ports, const std::string& list,
                              const std::string& option) {
  std::vector<std::string> devices;
  for (const Port& port : ports) {
    if (devices.empty() || devices.back() != port.device) devices.push_back(port.device);
  }
  keep_allowed(ports, devices, list, option);
  return ports;
}

}  // namespace rdmascope::verbs
