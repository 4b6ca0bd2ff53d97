#include "datapath/port_offer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "datapath/protocol.h"
#include "datapath/route.h"

namespace rdmascope::datapath {
namespace {

using verbs::Fabric;
using RawGid = std::array<uint8_t, sizeof(ibv_gid)>;

constexpr size_t kMostOffersOfAPort = 16;
constexpr size_t kLongestPortName = 80;

bool has_roce_v2_twin(const verbs::Port& port, const verbs::Gid& gid) {
  return gid.type != IBV_GID_TYPE_ROCE_V2 && std::ranges::any_of(port.gids, [&](const auto& other) {
           return other.type == IBV_GID_TYPE_ROCE_V2 && other.address().same_host(gid.address());
         });
}

// Only a GID with a floating LID can be reached from another InfiniBand subnet.
const verbs::Gid& usual_gid_of(const verbs::Port& port) {
  const bool has_routable = port.fabric() == Fabric::infiniband && port.gids.size() > 1 &&
                            floating_lid_of(port.gids[1].value) != 0;
  return port.gids[has_routable ? 1 : 0];
}

PortOffers every_address_of(const verbs::Port& port, std::optional<uint8_t> gid_index,
                            const std::optional<host::Address>& wanted) {
  PortOffers offers;
  const auto add = [&](const verbs::Gid& gid, const std::optional<host::Address>& address,
                       const std::string& interface) {
    offers.push_back({port.name(), port.fabric(), port.is_software(), port.line_rate, gid.index,
                      gid.value, port.attributes.lid, port.partition_keys, address, interface});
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
  std::ranges::stable_sort(offers, {}, [&](const PortOffer& offer) {
    const host::Address address = offer.address.value_or(host::Address::any(AF_INET));
    return std::tuple(!is_wanted(address), address.is_link_local(), address.family() != AF_INET);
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

PortOffer offer_from_json(const Json& sent) {
  const auto fabric = sent.at("fabric").get<unsigned>();
  PortOffer offer{.port = sent.at("port").get<std::string>().substr(0, kLongestPortName),
                  .fabric = static_cast<Fabric>(std::min(fabric, UINT8_MAX + 0U)),
                  .is_software = sent.at("is_software"),
                  .line_rate = sent.at("line_rate"),
                  .gid_index = sent.at("gid_index"),
                  .gid = std::bit_cast<ibv_gid>(sent.at("gid").get<RawGid>()),
                  .lid = sent.at("lid"),
                  .partition_keys = sent.at("partition_keys"),
                  .address = host::Address::parse(sent.value("address", ""))};
  // On RoCE packets go to the GID, whatever else is said.
  if (offer.fabric == Fabric::roce) offer.address = verbs::Gid{.value = offer.gid}.address();
  if (offer.address ? offer.address->is_gid() : offer.fabric == Fabric::iwarp)
    throw protocol_error("a port's address does not fit its link layer");
  return offer;
}

}  // namespace

std::string PortOffer::title() const {
  if (fabric == Fabric::infiniband) return fmt::format("{} (LID {})", port, lid);
  return fmt::format("{} ({})", port, address.value_or(verbs::Gid{.value = gid}.address()).host());
}

verbs::Endpoint PortOffer::endpoint_on(const verbs::Device& device,
                                       std::optional<uint16_t> partition) const {
  verbs::Endpoint endpoint = verbs::choose_endpoint(
      ports_of(device), {.device = "=" + port, .gid_index = static_cast<uint8_t>(gid_index)},
      address);
  if (!address) endpoint.address.reset();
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
    for (PortOffer& offer : every_address_of(port, options.gid_index, is_bound ? bound : control)) {
      if (!bound || narrow_to(*bound, offer)) offers.push_back(std::move(offer));
    }
  }
  if (offers.empty()) {
    // One of these knows why.
    verbs::choose_endpoint(ports, {.gid_index = options.gid_index, .bind = options.bind})
        .cm_address();
    throw usage_error("--bind and --gid-index leave no port to use", "leave them out");
  }
  std::ranges::stable_sort(offers, std::greater(), [](const PortOffer& offer) {
    return std::pair(!offer.is_software, offer.line_rate);
  });
  offers.resize(std::min(offers.size(), kMostOffers));
  return offers;
}

Json offers_to_json(const PortOffers& offers) {
  Json list = Json::array();
  for (const PortOffer& offer : offers) {
    Json& entry = list.emplace_back(Json{{"port", offer.port},
                                         {"fabric", offer.fabric},
                                         {"is_software", offer.is_software},
                                         {"line_rate", offer.line_rate},
                                         {"gid_index", offer.gid_index},
                                         {"gid", std::bit_cast<RawGid>(offer.gid)},
                                         {"lid", offer.lid},
                                         {"partition_keys", offer.partition_keys}});
    if (offer.address) entry["address"] = offer.address->host();
  }
  return list;
}

PortOffers offers_from_json(const Json& sent) {
  if (!sent.is_array() || sent.size() > kMostOffers)
    throw protocol_error("it lists too many ports");
  PortOffers offers;
  for (const Json& entry : sent) offers.push_back(offer_from_json(entry));
  return offers;
}

}  // namespace rdmascope::datapath
