#include "verbs/port.h"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/text.h"
#include "host/cpus.h"
#include "host/sysfs.h"

namespace rdmascope::verbs {
namespace {

using Addresses = std::vector<host::InterfaceAddress>;

std::vector<ibv_gid_entry> read_gid_table(const Device& device, size_t capacity) {
  std::vector<ibv_gid_entry> table(std::max<size_t>(capacity, 1));
  const ssize_t count = ibv_query_gid_table(&device.context(), table.data(), table.size(), 0);
  if (count < 0) {
    throw call_error("could not read the GID table", "ibv_query_gid_table",
                     count == -1 ? errno : static_cast<int>(-count));
  }
  table.resize(static_cast<size_t>(count));
  return table;
}

std::string interface_named(uint32_t index) {
  std::array<char, IF_NAMESIZE> name{};
  return index != 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

// An IPoIB interface's hardware address ends with its port's GUID.
bool is_ipoib_of(const std::string& interface, const Gid& gid) {
  const std::string guid = fmt::format("{:02x}", fmt::join(std::span(gid.value.raw).last(8), ":"));
  return host::read_line("/sys/class/net/" + interface + "/address").ends_with(guid);
}

bool serves(const Port& port, const Gid& gid, const host::InterfaceAddress& local) {
  if (port.is_roce())
    return local.interface == gid.interface && local.address.same_host(gid.address());
  return port.is_iwarp ? local.interface == gid.interface : is_ipoib_of(local.interface, gid);
}

// An interface without IPv6 still has a link-local GID, made from its hardware address.
bool is_default_gid(const Port& port, const Gid& gid, const Addresses& locals) {
  const auto is_its_link_local = [&](const host::InterfaceAddress& local) {
    return local.interface == gid.interface && local.address.is_link_local();
  };
  return gid.address().is_link_local() && !gid.interface.empty() &&
         std::ranges::none_of(locals, is_its_link_local) &&
         gid.interface == host::read_line(host::port_directory(port.device, port.number) /
                                          "gid_attrs/ndevs" / std::to_string(gid.index));
}

void add_gid(Port& port, const ibv_gid_entry& entry, const Addresses& locals) {
  const Gid gid{entry.gid_index, entry.gid, static_cast<ibv_gid_type>(entry.gid_type),
                interface_named(entry.ndev_ifindex)};
  bool has_local_address = false;
  for (const host::InterfaceAddress& local : locals) {
    if (!serves(port, gid, local)) continue;
    has_local_address = true;
    if (!port.has_address(local.address)) port.addresses.push_back(local);
  }
  // The table also lists other namespaces' GIDs, whose interface numbers mean nothing here.
  if (!port.is_roce() || has_local_address || is_default_gid(port, gid, locals)) {
    port.gids.push_back(gid);
  }
}

std::string link_layer_of(const Port& port) {
  if (port.is_iwarp) return "iWARP";
  if (port.attributes.link_layer == IBV_LINK_LAYER_UNSPECIFIED) return "unspecified";  // EFA
  return port.is_roce() ? "Ethernet" : "InfiniBand";
}

}  // namespace

host::Address Gid::address() const {
  sockaddr_in6 address{.sin6_family = AF_INET6};
  std::memcpy(&address.sin6_addr, value.raw, sizeof value.raw);
  return host::Address::from(reinterpret_cast<const sockaddr&>(address))
      .value_or(host::Address::any(AF_INET6))
      .on_interface(interface);
}

std::string_view Gid::type_name() const {
  if (type == IBV_GID_TYPE_IB) return "IB";
  return type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1" : "RoCE v2";
}

bool Port::is_software() const {
  return std::filesystem::exists(host::device_directory(device) / "parent");
}

bool Port::has_address(const host::Address& address) const {
  return std::ranges::any_of(addresses,
                             [&](const auto& own) { return own.address.same_host(address); });
}

uint32_t Port::mtu_bytes() const { return bytes_of(attributes.active_mtu); }

double Port::bits_per_second() const {
  // "100 Gb/sec (4X EDR)"
  return std::strtod(host::read_line(host::port_directory(device, number) / "rate").c_str(),
                     nullptr) *
         1e9;
}

Json Port::describe() const {
  Json facts{{"name", device},
             {"port", number},
             {"state", lower_case(std::string(ibv_port_state_str(attributes.state)))},
             {"link_layer", link_layer_of(*this)},
             {"link_bits_per_second", bits_per_second()},
             {"mtu_bytes", mtu_bytes()},
             {"lid", attributes.lid},
             {"firmware", limits.fw_ver},
             {"vendor_id", limits.vendor_id},
             {"part_id", limits.vendor_part_id},
             {"software", is_software()},
             {"limits",
              {{"max_qp", limits.max_qp},
               {"max_qp_wr", limits.max_qp_wr},
               {"max_cq", limits.max_cq},
               {"max_cqe", limits.max_cqe},
               {"max_mr", limits.max_mr},
               {"max_mr_bytes", limits.max_mr_size},
               {"max_pd", limits.max_pd},
               {"max_srq", limits.max_srq},
               {"max_qp_rd_atom", limits.max_qp_rd_atom},
               {"max_message_bytes", attributes.max_msg_sz}}}};
  if (const std::string state = facts["state"]; state.starts_with("port_"))
    facts["state"] = state.substr(5);
  if (const auto node = host::numa_node_of(device)) facts["numa_node"] = *node;
  return facts;
}

std::vector<Port> ports_of(const Device& device) {
  std::vector<Port> ports;
  size_t gid_capacity = 0;
  for (unsigned number = 1; number <= device.limits().phys_port_cnt; ++number) {
    Port& port = ports.emplace_back(
        Port{.device = device.name(),
             .number = static_cast<uint8_t>(number),
             .is_iwarp = device.context().device->transport_type == IBV_TRANSPORT_IWARP,
             .limits = device.limits()});
    require(ibv_query_port(&device.context(), port.number, &port.attributes), "read a port's state",
            "ibv_query_port");
    gid_capacity += static_cast<size_t>(port.attributes.gid_tbl_len);
  }
  const Addresses locals = host::interface_addresses();
  for (const ibv_gid_entry& entry : read_gid_table(device, gid_capacity)) {
    add_gid(ports.at(entry.port_num - 1), entry, locals);
  }
  return ports;
}

std::vector<Port> all_ports() {
  std::vector<Port> ports;
  std::exception_ptr first_failure;
  const DeviceList list = list_devices();
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    try {
      std::ranges::move(ports_of(Device(**device)), std::back_inserter(ports));
    } catch (const Error&) {
      // A container may be given only some of its host's devices.
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (ports.empty() && first_failure) std::rethrow_exception(first_failure);
  return ports;
}

ibv_mtu mtu_of(uint64_t bytes) {
  for (const ibv_mtu mtu : {IBV_MTU_4096, IBV_MTU_2048, IBV_MTU_1024, IBV_MTU_512}) {
    if (bytes >= bytes_of(mtu)) return mtu;
  }
  return IBV_MTU_256;
}

Json describe(const Gid& gid) {
  return {{"index", gid.index},
          {"address", gid.address().host()},
          {"type", gid.type_name()},
          {"interface", gid.interface}};
}

}  // namespace rdmascope::verbs
