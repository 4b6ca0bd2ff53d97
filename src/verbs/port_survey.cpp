#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <span>

#include "host/sysfs.h"
#include "verbs/fabric_options.h"
#include "verbs/netlink.h"
#include "verbs/newer_calls.h"
#include "verbs/port.h"
#include "verbs/queue_pair.h"

// Listing a host's ports, with or without opening their devices.

namespace rdmascope::verbs {
namespace {

/// A table has hundreds of entries, fills from its start, and may take a call to the firmware for
/// each. So this many empty ones in a row are taken for its end.
constexpr size_t kLongestGap = 24;

using Addresses = std::span<const host::InterfaceAddress>;

bool hardware_address_ends_with(const std::string& interface, std::span<const uint8_t> bytes) {
  return host::read_line(host::interface_directory(interface) / "address")
      .ends_with(fmt::format("{:02x}", fmt::join(bytes, ":")));
}

bool serves(const Port& port, const Gid& gid, const host::InterfaceAddress& local) {
  const std::span<const uint8_t> bytes(gid.value.raw);
  switch (port.fabric()) {
    case Fabric::roce:
      return local.interface == gid.interface && local.address.same_host(gid.address());
    case Fabric::iwarp:
      // The GID starts with the interface's hardware address, which its VLANs share.
      return local.interface == gid.interface ||
             (!local.address.is_loopback() &&
              hardware_address_ends_with(local.interface, bytes.first(6)));
    case Fabric::infiniband:
      // An IPoIB interface's hardware address ends with its port's GUID.
      return hardware_address_ends_with(local.interface, bytes.last(8));
    case Fabric::efa: break;
  }
  return false;
}

// An interface without IPv6 still has a link-local GID, made from its hardware address.
bool is_default_gid(const Port& port, const Gid& gid, Addresses locals) {
  const auto is_its_link_local = [&](const host::InterfaceAddress& local) {
    return local.interface == gid.interface && local.address.is_link_local();
  };
  return gid.address().is_link_local() && !gid.interface.empty() &&
         std::ranges::none_of(locals, is_its_link_local) &&
         hardware_address_ends_with(gid.interface, std::span(gid.value.raw).last(3)) &&
         gid.interface == host::read_line(host::port_directory(port.device, port.number) /
                                          "gid_attrs/ndevs" / std::to_string(gid.index));
}

/// The name of this namespace's interface of that number; empty if there is none.
std::string interface_named(uint32_t index) {
  std::array<char, IF_NAMESIZE> name{};
  return index != 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

// On Linux 6.1 only netlink ties an iWARP port to its interface.
std::string interface_of_iwarp(ibv_device& device, const Port& port, const Gid& gid) {
  try {
    return interface_named(interface_index_of(device, port.number));
  } catch (const Error&) {
    return gid.interface;
  }
}

// An unused entry is all zeros, or a prefix alone, which on RoCE is the link-local one. iWARP's
// only entry is a hardware address and zeros.
bool is_unused(const Port& port, const Gid& gid) {
  if (port.is_iwarp) return gid.index > 0;
  const auto [prefix, id] = gid.value.global;
  return id == 0 && (!port.is_roce() || prefix == 0 || gid.address().is_link_local());
}

// A pod sees neither a bond nor its members, but the lanes of a bonded device are one member's.
void settle_rate(Port& port, RateReadings readings) {
  const bool is_bond = port.device.find("bond") != std::string::npos;
  readings.of_interface = rate_of_interface(port.interface);
  readings.has_true_lanes &= !is_bond;
  port.line_rate = line_rate_from(port.fabric(), readings);
  if (!port.is_roce() && !port.is_iwarp) return;
  const bool hides_members = is_bond && host::interfaces_under(port.interface).empty();
  const double one = hides_members ? readings.of_lanes : rate_of_one_cable(port.interface);
  if (one > 0) port.cables = static_cast<uint32_t>(std::max(std::round(port.line_rate / one), 1.0));
}

/// The port's table, up to the first run of so many empty entries.
std::vector<Gid> gids_in_sysfs(const Port& port, uint32_t longest_gap) {
  const std::filesystem::path directory = host::port_directory(port.device, port.number);
  std::vector<Gid> table;
  const std::string gids = directory / "gids/";
  for (uint32_t index = 0, end = longest_gap; index < end; ++index) {
    const std::string name = std::to_string(index);
    Gid gid{.index = index};
    if (inet_pton(AF_INET6, host::read_line(gids + name).c_str(), &gid.value) != 1 ||
        is_unused(port, gid))
      continue;
    if (port.is_roce()) {
      const bool is_v2 = host::read_line(directory / "gid_attrs/types" / name) == "RoCE v2";
      gid.type = is_v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
      gid.interface = host::read_line(directory / "gid_attrs/ndevs" / name);
      // It is another namespace's, and asking the kernel for it would run modprobe.
      if (access(host::interface_directory(gid.interface).c_str(), F_OK) != 0)
        gid.interface.clear();
    }
    table.push_back(std::move(gid));
    end = index + 1 + longest_gap;
  }
  return table;
}

std::vector<std::vector<Gid>> read_gid_tables(const Device& device,
                                              const std::vector<Port>& ports) {
  std::vector<std::vector<Gid>> tables(ports.size());
  size_t capacity = 0;
  for (const Port& port : ports) {
    const auto length = static_cast<uint32_t>(port.attributes.gid_tbl_len);
    if (!newer::kQueryGidTable) tables.at(port.number - 1) = gids_in_sysfs(port, length);
    capacity += length;
  }
  if (!newer::kQueryGidTable) return tables;
  std::vector<ibv_gid_entry> entries(std::max<size_t>(capacity, 1));
  const ssize_t count = newer::kQueryGidTable(&device.context(), entries.data(), entries.size(), 0,
                                              sizeof(ibv_gid_entry));
  if (count < 0) {
    throw call_error("could not read the GID table", "ibv_query_gid_table",
                     count == -1 ? errno : static_cast<int>(-count));
  }
  for (const ibv_gid_entry& entry : std::span(entries).first(static_cast<size_t>(count))) {
    tables.at(entry.port_num - 1)
        .push_back({entry.gid_index, entry.gid, static_cast<ibv_gid_type>(entry.gid_type),
                    interface_named(entry.ndev_ifindex)});
  }
  return tables;
}

// Gives the lanes' speed. rdma-core 49 put active_speed_ex after the last field of earlier headers,
// and fills it if it is given the room.
uint32_t read_attributes(ibv_context& context, Port& port) {
  constexpr size_t kSpeedExAt = offsetof(ibv_port_attr, port_cap_flags2) + sizeof(uint32_t);
  struct {
    ibv_port_attr attributes;
    uint32_t room;
  } longer{};
  verbs_context* extended = verbs_get_ctx_op(&context, query_port);
  require(extended != nullptr
              ? extended->query_port(&context, port.number, &longer.attributes, sizeof longer)
              : ibv_query_port(&context, port.number, &longer.attributes),
          "read a port's state", "ibv_query_port");
  port.attributes = longer.attributes;
  uint32_t speed = 0;
  std::memcpy(&speed, reinterpret_cast<const std::byte*>(&longer) + kSpeedExAt, sizeof speed);
  return speed != 0 ? speed : port.attributes.active_speed;
}

std::vector<uint16_t> read_partition_keys(ibv_context& context, const Port& port) {
  std::vector<uint16_t> keys;
  for (size_t index = 0; index < port.attributes.pkey_tbl_len && index < keys.size() + kLongestGap;
       ++index) {
    __be16 wire = 0;
    require(ibv_query_pkey(&context, port.number, static_cast<int>(index), &wire),
            "read a partition key", "ibv_query_pkey");
    if (partition_of(be16toh(wire)) == 0) continue;
    keys.resize(index);
    keys.push_back(be16toh(wire));
  }
  return keys;
}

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

/// Gives `port` those of its table's GIDs that this network namespace can use, with their addresses
/// and its interface. `locals` are the namespace's addresses.
void adopt_gids(Port& port, std::vector<Gid> table, ibv_device& device, Addresses locals) {
  for (Gid& gid : table) {
    if (port.is_iwarp) gid.interface = interface_of_iwarp(device, port, gid);
    bool has_local_address = false;
    for (const host::InterfaceAddress& local : locals) {
      if (!serves(port, gid, local)) continue;
      has_local_address = true;
      if (!port.has_address(local.address)) port.addresses.push_back(local);
    }
    // The table also lists other namespaces' GIDs, whose interface numbers mean nothing here.
    if (port.is_roce() && !has_local_address && !is_default_gid(port, gid, locals)) continue;
    if (port.is_iwarp && !has_local_address && gid.interface.empty()) continue;
    if (port.interface.empty()) port.interface = gid.interface;
    port.gids.push_back(std::move(gid));
  }
  if (port.interface.empty() && !port.addresses.empty())
    port.interface = port.addresses.front().interface;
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
    settle_rate(port, {.of_lanes = gigabits * 1e9});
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

// Another namespace's interface may have the name and an address of one here, but not its MAC.
void disown_namesakes(std::vector<Port>& ports) {
  const auto has_link_local = [](const Port& port) {
    return std::ranges::any_of(port.gids, &host::Address::is_link_local, &Gid::address);
  };
  for (Port& port : ports) {
    const auto is_the_owner = [&](const Port& other) {
      return other.interface == port.interface && has_link_local(other);
    };
    if (!port.is_roce() || has_link_local(port) || std::ranges::none_of(ports, is_the_owner))
      continue;
    port.gids.clear();
    port.addresses.clear();
    port.interface.clear();
  }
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
  disown_namesakes(ports);

  keep_allowed(ports, devices, list, option);
  return ports;
}

}  // namespace

std::vector<Port> ports_of(const Device& device) {
  ibv_context& context = device.context();
  std::vector<Port> ports;
  std::vector<uint32_t> speeds;
  for (unsigned number = 1; number <= device.limits().phys_port_cnt; ++number) {
    Port& port =
        ports.emplace_back(Port{.device = device.name(),
                                .number = static_cast<uint8_t>(number),
                                .is_iwarp = context.device->transport_type == IBV_TRANSPORT_IWARP,
                                .limits = device.limits()});
    speeds.push_back(read_attributes(context, port));
  }
  std::vector<std::vector<Gid>> tables = read_gid_tables(device, ports);
  const auto locals = host::interface_addresses();
  for (size_t index = 0; index < ports.size(); ++index) {
    Port& port = ports[index];
    adopt_gids(port, std::move(tables[index]), *context.device, locals);
    if (port.fabric() == Fabric::infiniband && port.is_active())
      port.partition_keys = read_partition_keys(context, port);
    settle_rate(port, {.effective = effective_rate(context, port.number),
                       .of_lanes = rate_of_lanes(port.attributes.active_width, speeds[index]),
                       .has_true_lanes = port.provider().has_true_lanes});
    port.has_writes = !port.is_efa() || query_efa(context).writes;
    port.netlink_index = netlink_index_of(*context.device);
  }
  return ports;
}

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
