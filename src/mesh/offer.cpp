#include "mesh/offer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace rdmascope::mesh {
namespace {

bool is_named(const verbs::Port& port, const std::string& devices) {
  return devices.empty() || std::ranges::any_of(split(devices, ','), [&](const std::string& name) {
           return name == port.device || name == port.name();
         });
}

bool is_routable(const verbs::Endpoint& endpoint) {
  return endpoint.address && !endpoint.address->is_link_local();
}

}  // namespace

std::vector<Offer> find_offers(const verbs::PortOptions& options, const std::string& devices,
                               const std::optional<host::Address>& control) {
  std::vector<verbs::Port> ports = verbs::all_ports();
  const bool has_ports = !ports.empty();
  std::erase_if(ports, [&](const verbs::Port& port) { return !is_named(port, devices); });
  if (has_ports && ports.empty()) {
    throw unsupported_error("there is no RDMA port " + devices,
                            "--device names none of this host's", "see rdmascope devices there");
  }

  const int family = control ? control->family() : AF_INET;
  const verbs::Endpoint best = verbs::choose_endpoint(ports, options, {}, family);
  std::vector<Offer> offers;
  for (const verbs::Port& port : ports) {
    try {
      const auto source = control && port.has_address(*control) ? control : std::nullopt;
      const verbs::Endpoint endpoint = verbs::choose_endpoint({port}, options, source, family);
      if (is_routable(endpoint)) offers.push_back(offer_from(endpoint.describe()));
    } catch (const Error&) {
      continue;  // It is down, or another namespace's, or not the one that the options name.
    }
  }
  // A server tells its ports apart by their addresses, so of those without it can use only one.
  if (offers.empty()) offers.push_back(offer_from(best.describe()));
  return offers;
}

Offer offer_from(const Json& facts) {
  if (facts.empty()) return {};
  return {
      .device = fmt::format("{}:{}", facts.at("name").get<std::string>(), facts.value("port", 1)),
      .address = facts.value("address", ""),
      .link_layer = facts.value("link_layer", ""),
      .facts = facts};
}

}  // namespace rdmascope::mesh
