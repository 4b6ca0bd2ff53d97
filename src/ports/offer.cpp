#include "ports/offer.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "datapath/route.h"
#include "host/routes.h"
#include "host/sysfs.h"
#include "verbs/fabric_options.h"
#include "verbs/gid_rule.h"

namespace rdmascope {
namespace {

using verbs::Fabric;
using verbs::Gid;
using verbs::Port;
using verbs::PortOptions;
using Ports = std::vector<Port>;
using MaybeAddress = std::optional<host::Address>;

constexpr size_t kMostOffersOfAPort = 16;
constexpr size_t kLongestPortName = 80;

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

bool should_work(const verbs::Port& port, const std::string& devices) {
  const auto is_routable = [](const auto& own) { return !own.address.is_link_local(); };
  const auto is_its_name = [&](std::string_view name) {
    if (name.starts_with('=')) name.remove_prefix(1);
    return name == port.device || name == port.name();
  };
  const bool had_cable = port.fabric() == Fabric::infiniband &&
                         (port.attributes.state > IBV_PORT_DOWN ||
                          host::read_number(host::port_directory(port.device, port.number) /
                                            "counters/link_downed") > 0U);
  return had_cable || std::ranges::any_of(port.addresses, is_routable) ||
         (verbs::names_each_port(devices) && std::ranges::any_of(split(devices, ','), is_its_name));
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

// An Ethernet port without its interface is another network namespace's.
bool is_ours(const Port& port) {
  return port.attributes.link_layer != IBV_LINK_LAYER_ETHERNET || !port.interface.empty();
}

Error no_active_port_error(const Ports& ports) {
  const auto due =
      std::ranges::find_if(ports, [](const Port& one) { return should_work(one, ""); });
  Fault fault = port_down_error(due == ports.end() ? ports.front() : *due).fault();
  if (due != ports.end() || !ports.front().is_roce()) return Error(fault);
  const auto node = host::trouble_of_own_nodes();
  fault.cause += ". It has no IP address, so it may be unused: " +
                 (node ? fmt::format("{}, since {}", node->message, node->cause)
                       : "then the interface that is meant has no RDMA device");
  if (node) fault.remedy += "; or else " + node->remedy;
  return Error(fault);
}

void keep_usable(Ports& ports) {
  if (std::ranges::any_of(ports, is_ours)) std::erase_if(ports, std::not_fn(is_ours));

  if (std::ranges::none_of(ports, &Port::is_active)) throw no_active_port_error(ports);
  std::erase_if(ports, [](const Port& port) { return !port.is_active(); });
  const std::string active = ports.front().name();
  std::erase_if(ports, [](const Port& port) { return port.gids.empty(); });
  if (ports.empty()) {
    if (const auto trouble = host::trouble_of_own_nodes()) throw Error(*trouble);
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

Gid named_gid(const Port& port, unsigned index, const std::string& option = "--gid-index") {
  const auto found = std::ranges::find(port.gids, index, &Gid::index);
  if (found != port.gids.end()) return *found;
  std::vector<std::string> usable;
  for (const Gid& gid : port.gids)
    usable.push_back(fmt::format("{} ({})", gid.index, gid.address().host()));
  throw unsupported_error(fmt::format("{} {} is not a GID of {}", option, index, port.name()),
                          fmt::format("its GIDs are {}", fmt::join(usable, ", ")),
                          "leave " + option + " out, and the right one is chosen");
}

auto port_merit(const Port& port) {
  const bool is_routable = std::ranges::any_of(
      port.addresses, [](const auto& own) { return !own.address.is_link_local(); });
  const bool needs_address = port.is_roce() || port.is_iwarp;
  return std::tuple(!port.is_software(), is_routable || !needs_address, port.rate_of_one_qp(),
                    is_routable);
}

verbs::Endpoint choose_by_gid(Ports candidates, const PortOptions& options,
                              const MaybeAddress& bound) {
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

bool has_roce_v2_twin(const verbs::Port& port, const verbs::Gid& gid) {
  return gid.type != IBV_GID_TYPE_ROCE_V2 && std::ranges::any_of(port.gids, [&](const auto& other) {
           return other.type == IBV_GID_TYPE_ROCE_V2 && other.address().same_host(gid.address());
         });
}

// Only a GID with a floating LID can be reached from another InfiniBand subnet.
const verbs::Gid& usual_gid_of(const verbs::Port& port) {
  const bool has_routable = port.fabric() == Fabric::infiniband && port.gids.size() > 1 &&
                            datapath::floating_lid_of(port.gids[1].value) != 0;
  return port.gids[has_routable ? 1 : 0];
}

// A host may have a great many routes, so they are read only where there is a choice.
void mark_sources_of_routes(PortOffers& offers) {
  const auto is_routable = [](const PortOffer& offer) {
    return offer.address && !offer.is_link_local();
  };
  if (std::ranges::count_if(offers, is_routable) < 2) return;
  std::map<std::string, std::vector<host::Address>> sources;
  for (PortOffer& offer : offers) {
    const auto [known, is_new] = sources.try_emplace(offer.interface);
    if (is_new) known->second = host::sources_of_routes(offer.interface);
    offer.is_routed = std::ranges::any_of(known->second, [&](const host::Address& source) {
      return offer.address && source.same_host(*offer.address);
    });
  }
}

// The one order of a port's addresses, the best first.
PortOffers every_address_of(const Port& port, std::optional<uint8_t> gid_index,
                            const MaybeAddress& wanted, int family = AF_INET) {
  PortOffers offers;
  const auto add = [&](const verbs::Gid& gid, const std::optional<host::Address>& address,
                       const std::string& interface) {
    offers.push_back({port.name(), port.fabric(), port.is_software(), port.line_rate, gid.index,
                      gid.value, port.attributes.lid, port.partition_keys, address, interface,
                      port.cables, host::is_in_pod()});
  };
  const auto is_wanted = [&](const host::Address& address) {
    return wanted && address.same_host(*wanted);
  };
  for (const verbs::Gid& gid : port.gids) {
    if (gid_index && gid.index != *gid_index) continue;
    if (port.is_roce()) {
      if (gid_index || !has_roce_v2_twin(port, gid)) add(gid, gid.address(), gid.interface);
    } else if (gid_index || &gid == &usual_gid_of(port)) {
      for (const auto& [interface, address] : port.addresses) {
        if (port.is_iwarp || !address.is_link_local() || is_wanted(address))
          add(gid, address, interface);
      }
      if (offers.empty() && !port.is_iwarp) add(gid, {}, "");
    }
  }
  mark_sources_of_routes(offers);
  std::ranges::stable_sort(offers, {}, [&](const PortOffer& offer) {
    const host::Address address = offer.address.value_or(host::Address::any(AF_INET));
    return std::tuple(!is_wanted(address), address.is_link_local(), address.family() != family,
                      !offer.is_routed);
  });
  offers.resize(std::min(offers.size(), kMostOffersOfAPort));
  return offers;
}

// False if the offer has no such address.
bool narrow_to(const host::Address& bound, PortOffer& offer) {
  if (bound.is_gid()) {
    offer.address.reset();
    return offer.fabric == Fabric::infiniband &&
           host::Address::of_gid(offer.gid.raw).same_host(bound);
  }
  return bound.is_any() || (offer.address && offer.address->same_host(bound));
}

verbs::Endpoint choose_among(Ports candidates, const PortOptions& options,
                             const MaybeAddress& route_source, int family) {
  if (candidates.empty()) throw verbs::no_device_error();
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
  verbs::Endpoint endpoint{port,
                           options.gid_index ? named_gid(port, *options.gid_index) : port.gids[0]};
  const PortOffers offers =
      every_address_of(port, options.gid_index, wanted, wanted ? wanted->family() : family);
  if (!offers.empty()) endpoint = {port, named_gid(port, offers[0].gid_index), offers[0].address};
  if (bound && !endpoint.cm_address().same_host(*bound)) {
    throw usage_error("--gid-index and --bind name different addresses", "give only one of them");
  }
  return endpoint;
}

std::vector<std::string> keep_named(std::vector<verbs::Port>& ports, const std::string& devices) {
  if (devices.empty() || ports.empty()) return {};
  const std::vector<std::string> names = verbs::device_names();
  const verbs::DeviceFilter filter(devices);
  std::vector<verbs::DeviceFilter::PortName> known;
  known.reserve(ports.size());
  for (const verbs::Port& port : ports) known.push_back({port.device, port.number});
  std::erase_if(ports, [&](const verbs::Port& port) {
    return !filter.allows({port.device, port.number}, names);
  });
  if (ports.empty()) {
    throw unsupported_error("there is no RDMA port " + devices,
                            "--device leaves none of this host's", "see rdmascope devices there");
  }
  return filter.unmatched(known, names);
}

std::string rail_subnet(verbs::Fabric fabric, const std::optional<host::Address>& address) {
  const bool is_ethernet = fabric == verbs::Fabric::roce || fabric == verbs::Fabric::iwarp;
  return is_ethernet && address && !address->is_link_local() ? host::subnet_of(*address) : "";
}

}  // namespace

DownPorts down_ports_among(const std::vector<verbs::Port>& ports, const std::string& devices) {
  DownPorts down;
  for (const verbs::Port& port : ports) {
    if (port.is_active() || !is_ours(port)) continue;
    DownPort& entry = down.emplace_back(DownPort{port.name(), should_work(port, devices)});
    for (const host::InterfaceAddress& own : port.addresses) {
      if (entry.subnet.empty()) entry.subnet = rail_subnet(port.fabric(), own.address);
    }
  }
  return down;
}

std::optional<Fault> trouble_of_idle_ports(const std::vector<verbs::Port>& ports,
                                           const std::string& taken) {
  for (const verbs::Port& port : ports) {
    if (!port.is_active() && is_ours(port) && should_work(port, ""))
      return port_down_error(port).fault();
  }
  for (const verbs::Port& port : ports) {
    const auto is_its = [&](const host::InterfaceAddress& own) {
      return own.interface == port.interface && !own.address.is_link_local();
    };
    if (!port.is_active() || !port.is_roce() || !is_ours(port) || port.interface == taken ||
        std::ranges::any_of(port.addresses, is_its))
      continue;
    return Fault{.message = port.name(),
                 .cause = port.interface + " has no IP address but a link-local one",
                 .remedy = "there: sudo ip address add ADDRESS/PREFIX dev " + port.interface};
  }
  return {};
}

void PortOffer::after_decoding() {
  port.resize(std::min(port.size(), kLongestPortName));
  if (port.empty()) return;
  // On RoCE packets go to the GID, whatever else is said.
  if (fabric == Fabric::roce) address = Gid{.value = gid}.address();
  if (address ? address->is_gid() : fabric == Fabric::iwarp)
    throw protocol_error("a port's address does not fit its link layer");
}

std::string PortOffer::title() const {
  if (fabric == Fabric::infiniband) return fmt::format("{} (LID {})", port, lid);
  return fmt::format("{} ({})", port, address.value_or(verbs::Gid{.value = gid}.address()).host());
}

verbs::Endpoint PortOffer::endpoint_on(const verbs::Device& device,
                                       std::optional<uint16_t> partition) const {
  Ports found = verbs::ports_named(ports_of(device), "=" + port);
  keep_usable(found);
  verbs::Endpoint endpoint{found.front(), named_gid(found.front(), gid_index), address};
  // A VLAN may have a smaller MTU than the interface from which the port has its own.
  constexpr uint64_t kMostHeaderBytes = 96;
  const auto frame = host::read_number(host::interface_directory(endpoint.gid.interface) / "mtu");
  if (ibv_mtu& mtu = endpoint.port.attributes.active_mtu;
      endpoint.port.is_roce() && frame > kMostHeaderBytes &&
      !host::interfaces_under(endpoint.gid.interface).empty())
    mtu = std::min(mtu, verbs::mtu_of(frame.value_or(0) - kMostHeaderBytes));
  if (partition) endpoint.partition_index = endpoint.port.index_of_partition(*partition);
  return endpoint;
}

PortOffers offers_from(const std::vector<verbs::Port>& ports, const verbs::PortOptions& options,
                       const std::optional<host::Address>& control) {
  const auto bound = options.bind.empty() ? std::nullopt : host::Address::parse(options.bind);
  const bool is_bound = bound && !bound->is_any();
  PortOffers offers;
  for (const verbs::Port& port : ports) {
    if (!port.is_active()) continue;
    const auto by_rule =
        options.gid_rule.empty() ? std::nullopt : verbs::GidRule(options.gid_rule).index_on(port);
    if (by_rule) named_gid(port, *by_rule, "NCCL_IB_GID_INDEX");
    for (PortOffer& offer : every_address_of(port, by_rule ? by_rule : options.gid_index,
                                             is_bound ? bound : control)) {
      if (!bound || narrow_to(*bound, offer)) offers.push_back(std::move(offer));
    }
  }
  if (offers.empty()) {
    // One of these knows why.
    choose_endpoint(ports, {.gid_index = options.gid_index, .bind = options.bind}).cm_address();
    throw usage_error("--bind and --gid-index leave no port to use", "leave them out");
  }
  std::ranges::stable_sort(offers, std::greater(), [](const PortOffer& offer) {
    return std::pair(!offer.is_software, offer.rate_of_one_qp());
  });
  offers.resize(std::min(offers.size(), kMostOffers));
  return offers;
}

verbs::Endpoint choose_endpoint(const Ports& ports, const PortOptions& options,
                                const MaybeAddress& route_source, int family) {
  return choose_among(ports_named(ports, options.device), options, route_source, family);
}

verbs::Endpoint find_endpoint(const PortOptions& options, const MaybeAddress& route_source,
                              int family) {
  const Port chosen =
      choose_among(verbs::survey_ports(options.device), options, route_source, family).port;
  return choose_among({ports_of(verbs::Device(chosen.device)).at(chosen.number - 1U)}, options,
                      route_source, family);
}

void Survey::add_own_ports(const PortOptions& options, const std::string& devices) {
  Ports ports = verbs::survey_ports(options.device);
  unmatched_names = keep_named(ports, devices);
  offers = offers_from(ports, options, control_address);
  for (uint32_t number = 0; PortOffer & offer : offers) {
    offer.subnet = rail_subnet(offer.fabric, offer.address);
    offer.is_deaf_to_own_host = offer.address && !offer.subnet.empty() &&
                                !host::hears_own_host({offer.interface, *offer.address});
    offer.number = number++;
  }
  down = down_ports_among(ports, devices.empty() ? options.device : devices);
  if (devices.empty() && options.device.empty()) return;
  left_out = static_cast<size_t>(std::ranges::count_if(verbs::survey_ports(), is_ours) -
                                 std::ranges::count_if(ports, is_ours));
}

}  // namespace rdmascope

CODEC(, rdmascope::PortOffer);
