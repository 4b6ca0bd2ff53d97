#include "verbs/gid_table.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "host/sysfs.h"
#include "verbs/netlink.h"

namespace rdmascope::verbs {
namespace {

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

// On Linux 6.1 only netlink ties an iWARP port to its interface.
std::string interface_of_iwarp(ibv_device& device, const Port& port, const Gid& gid) {
  try {
    return interface_named(interface_index_of(device, port.number));
  } catch (const Error&) {
    return gid.interface;
  }
}

}  // namespace

std::string interface_named(uint32_t index) {
  std::array<char, IF_NAMESIZE> name{};
  return index != 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

std::vector<Gid> gids_in_sysfs(const Port& port, uint32_t longest_gap) {
  const std::filesystem::path directory = host::port_directory(port.device, port.number);
  std::vector<Gid> table;
  const std::string gids = directory / "gids/";
  for (uint32_t index = 0, end = longest_gap; index < end; ++index) {
    const std::string name = std::to_string(index);
    Gid gid{.index = index};
    // An unused entry is all zeros, or a prefix alone. iWARP's is a hardware address and zeros.
    if (inet_pton(AF_INET6, host::read_line(gids + name).c_str(), &gid.value) != 1 ||
        (port.is_iwarp ? index > 0 : gid.value.global.interface_id == 0))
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

}  // namespace rdmascope::verbs
