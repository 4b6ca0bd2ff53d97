// How one end chooses its port and GID alone.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "host/sysfs.h"
#include "verbs/endpoint.h"

namespace rdmascope::verbs {
namespace {

using Ports = std::vector<Port>;
using MaybeAddress = std::optional<host::Address>;

std::string offered_addresses(const Ports& ports) {
  std::vector<std::string> offered;
  for (const Port& port : ports) {
    for (const auto& [interface, address] : port.addresses) {
      if (!address.is_link_local())
        offered.push_back(fmt::format("{} ({})", address.host(), interface));
    }
  }
  return offered.empty() ? "none" : fmt::format("{}", fmt::join(offered, ", "));
}

// Leaves the ports as they are if none has it.
bool keep_with_address(Ports& ports, const host::Address& address) {
  const auto lacks = [&](const Port& port) { return !port.has_address(address); };
  if (std::ranges::all_of(ports, lacks)) return false;
  std::erase_if(ports, lacks);
  return true;
}

Error port_down_error(const Port& port) {
  Fault fault{.message = "port " + port.name() + " is down",
              .call = "ibv_query_port",
              .status = ibv_port_state_str(port.attributes.state),
              .cause = "it has no link",
              .remedy = "check the cable and the switch"};
  const std::string interface =
      port.is_iwarp
          ? port.interface
          : host::read_line(host::port_directory(port.device, port.number) / "gid_attrs/ndevs/0");
  if (!interface.empty()) {
    fault.cause = "its network interface, " + interface + ", is down or has no link";
    fault.remedy = "check the cable, then: sudo ip link set " + interface + " up";
  } else if (port.attributes.state == IBV_PORT_INIT) {
    fault.cause = "no subnet manager has brought it up";
    fault.remedy = "start opensm on one host of the fabric";
  }
  return Error(fault);
}

void keep_usable(Ports& ports) {
  const Port first = ports.front();
  std::erase_if(ports, [](const Port& port) { return !port.is_active(); });
  if (ports.empty()) {
    throw port_down_error(first);
  }
  const std::string active = ports.front().name();
  std::erase_if(ports, [](const Port& port) { return port.gids.empty(); });
  if (ports.empty()) {
    throw Error(
        {.message = "port " + active + " has no usable GID",
         .call = "ibv_query_gid_table",
         .call_kind = CallKind::reads_gids,
         .cause = "the device is visible, but its network interface is in another namespace",
         .remedy = "run in the host's network namespace (docker run --network host), or move "
                   "the interface into this one"});
  }
}

// InfiniBand needs no IP address, so its peer may well be reached over another network.
void keep_reaching_peer(Ports& ports, const host::Address& source) {
  if (keep_with_address(ports, source)) return;
  keep_usable(ports);
  const std::string offered = offered_addresses(ports);
  std::erase_if(ports, [](const Port& port) { return port.is_roce() || port.is_iwarp; });
  if (!ports.empty()) return;
  const std::string interface = host::interface_of(source);
  throw Error(
      {.message = "the route to the peer leaves through " + interface + ", which has no RDMA",
       .cause = fmt::format("{} is on {}; this host's RDMA addresses are: {}", source.host(),
                            interface, offered),
       .remedy = "give the server's address on the RDMA network as PEER, or name the device "
                 "with --device, on the client and on serve"});
}

auto merit(const host::Address& address, const MaybeAddress& wanted, int family) {
  return std::tuple(wanted && address.same_host(*wanted), !address.is_link_local(),
                    address.family() == family);
}

Gid named_gid(const Port& port, unsigned index) {
  const auto found = std::ranges::find(port.gids, index, &Gid::index);
  if (found != port.gids.end()) return *found;
  std::vector<std::string> usable;
  for (const Gid& gid : port.gids)
    usable.push_back(fmt::format("{} ({})", gid.index, gid.address().host()));
  throw unsupported_error(fmt::format("--gid-index {} is not a GID of {}", index, port.name()),
                          fmt::format("its GIDs are {}", fmt::join(usable, ", ")),
                          "leave --gid-index out, and the right one is chosen");
}

Endpoint endpoint_on(const Port& port, const PortOptions& options, const MaybeAddress& wanted,
                     int family) {
  Endpoint endpoint{.port = port, .gid = port.gids.front()};
  if (options.gid_index) {
    endpoint.gid = named_gid(port, *options.gid_index);
  } else if (port.is_roce()) {
    endpoint.gid = std::ranges::max(port.gids, {}, [&](const Gid& gid) {
      return std::pair(merit(gid.address(), wanted, family), gid.type == IBV_GID_TYPE_ROCE_V2);
    });
  }
  if (port.is_roce()) {
    endpoint.address = endpoint.gid.address();
  } else if (!port.addresses.empty()) {
    endpoint.address = std::ranges::max(port.addresses, {}, [&](const auto& own) {
                         return merit(own.address, wanted, family);
                       }).address;
  }
  return endpoint;
}

auto port_merit(const Port& port) {
  const bool is_routable = std::ranges::any_of(
      port.addresses, [](const auto& own) { return !own.address.is_link_local(); });
  const bool needs_address = port.is_roce() || port.is_iwarp;
  return std::tuple(!port.is_software(), is_routable || !needs_address, port.line_rate,
                    is_routable);
}

Endpoint choose_by_gid(Ports candidates, const PortOptions& options, const MaybeAddress& bound) {
  const auto is_bound = [&](const Gid& gid) {
    return !bound || host::Address::of_gid(gid.value.raw).same_host(*bound);
  };
  std::erase_if(candidates, [&](const Port& port) {
    return port.fabric() != Fabric::infiniband || std::ranges::none_of(port.gids, is_bound);
  });
  if (candidates.empty()) {
    throw unsupported_error(bound ? "no InfiniBand port has the address " + bound->host()
                                  : "there is no InfiniBand port",
                            "only InfiniBand is addressed by GID",
                            "see rdmascope devices; for RoCE give an IP address");
  }
  keep_usable(candidates);
  const Port& port = *std::ranges::max_element(candidates, {}, &Port::line_rate);
  return {.port = port,
          .gid = options.gid_index ? named_gid(port, *options.gid_index)
                                   : *std::ranges::find_if(port.gids, is_bound)};
}

Endpoint choose_among(Ports candidates, const PortOptions& options,
                      const MaybeAddress& route_source, int family) {
  if (candidates.empty()) throw no_device_error();
  MaybeAddress bound = options.bind.empty() ? std::nullopt : host::Address::parse(options.bind);
  if (bound && bound->is_any()) family = std::exchange(bound, std::nullopt)->family();
  if (family == AF_IB || (bound && bound->is_gid()))
    return choose_by_gid(std::move(candidates), options, bound);
  MaybeAddress wanted = bound;
  if (bound && !keep_with_address(candidates, *bound)) {
    keep_usable(candidates);
    throw unsupported_error("--bind " + options.bind + " is not an address of " +
                                (options.device.empty() ? "an RDMA port" : options.device),
                            "the addresses to choose from are: " + offered_addresses(candidates),
                            "give one of those");
  }
  if (!bound && route_source && !route_source->is_loopback()) {
    wanted = route_source;
    if (options.device.empty()) keep_reaching_peer(candidates, *route_source);
    keep_with_address(candidates, *route_source);
  }
  keep_usable(candidates);
  const Port& port = *std::ranges::max_element(candidates, {}, port_merit);
  Endpoint endpoint = endpoint_on(port, options, wanted, wanted ? wanted->family() : family);
  if (bound && !endpoint.cm_address().same_host(*bound)) {
    throw usage_error("--gid-index and --bind name different addresses", "give only one of them");
  }
  return endpoint;
}

}  // namespace

Endpoint choose_endpoint(const Ports& ports, const PortOptions& options,
                         const MaybeAddress& route_source, int family) {
  return choose_among(ports_named(ports, options.device), options, route_source, family);
}

Endpoint find_endpoint(const PortOptions& options, const MaybeAddress& route_source, int family) {
  const Port chosen =
      choose_among(survey_ports(options.device), options, route_source, family).port;
  return choose_among({ports_of(Device(chosen.device)).at(chosen.number - 1U)}, options,
                      route_source, family);
}

}  // namespace rdmascope::verbs
