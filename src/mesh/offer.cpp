#include "mesh/offer.h"

#include <fmt/format.h>

#include <algorithm>

namespace rdmascope::mesh {
namespace {

bool is_routable(const verbs::Endpoint& endpoint) {
  return endpoint.address && !endpoint.address->is_link_local();
}

}  // namespace

std::vector<Offer> find_offers(const verbs::PortOptions& options, const std::string& devices,
                               const std::optional<host::Address>& control) {
  std::vector<verbs::Port> ports = verbs::survey_ports(options.device);
  // Hosts may differ, so a name that this one lacks is for the root to judge.
  std::vector<std::string> unmatched;
  if (!devices.empty() && !ports.empty()) {
    const std::vector<std::string> names = verbs::device_names();
    const verbs::DeviceFilter filter(devices);
    std::vector<verbs::DeviceFilter::PortName> known;
    known.reserve(ports.size());
    for (const verbs::Port& port : ports) known.push_back({port.device, port.number});
    unmatched = filter.unmatched(known, names);
    std::erase_if(ports, [&](const verbs::Port& port) {
      return !filter.allows({port.device, port.number}, names);
    });
    if (ports.empty()) {
      throw unsupported_error("there is no RDMA port " + devices,
                              "--device leaves none of this host's", "see rdmascope devices there");
    }
  }

  const verbs::PortOptions within{.gid_index = options.gid_index, .bind = options.bind};
  const int family = control ? control->family() : AF_INET;
  const verbs::Endpoint best = verbs::choose_endpoint(ports, within, {}, family);
  const auto open = [&](const verbs::Port& port, const std::optional<host::Address>& source) {
    verbs::PortOptions that_port = within;
    that_port.device = port.name();
    return offer_from(verbs::find_endpoint(that_port, source, family).describe());
  };
  std::vector<Offer> offers;
  for (const verbs::Port& port : ports) {
    try {
      const auto source = control && port.has_address(*control) ? control : std::nullopt;
      const verbs::Endpoint endpoint = verbs::choose_endpoint({port}, within, source, family);
      // Without addresses nothing says which ports share a fabric, unless the user names them. And
      // beside InfiniBand without IPoIB, a port with an address is the management network's.
      if (is_routable(best) ? is_routable(endpoint)
                            : port.name() == best.port.name() || verbs::names_several(devices))
        offers.push_back(open(port, source));
    } catch (const Error&) {
      continue;  // It is down, or another namespace's, or not the one that the options name.
    }
  }
  if (offers.empty()) offers.push_back(open(best.port, {}));
  if (!unmatched.empty()) offers.front().facts["unmatched_names"] = unmatched;
  return offers;
}

void require_names_matched(std::span<const std::vector<Offer>* const> offers_by_member) {
  std::optional<std::vector<std::string>> nowhere;
  for (const std::vector<Offer>* offers : offers_by_member) {
    if (offers->empty()) continue;
    const auto here = offers->front().facts.value("unmatched_names", std::vector<std::string>());
    if (!nowhere) nowhere = here;
    std::erase_if(*nowhere, [&](const auto& name) { return std::ranges::count(here, name) == 0; });
  }
  if (!nowhere || nowhere->empty()) return;
  throw unsupported_error(fmt::format("there is no RDMA device {}", fmt::join(*nowhere, ", ")),
                          "--device names it, and no host of the mesh has it",
                          "correct the name; rdmascope devices lists a host's");
}

Offer offer_from(const Json& facts) {
  if (facts.empty()) return {};
  const auto address = host::Address::parse(facts.value("address", ""));
  return {
      .device = fmt::format("{}:{}", facts.at("name").get<std::string>(), facts.value("port", 1)),
      .address = address && !address->is_link_local() ? address->host() : "",
      .link_layer = facts.value("link_layer", ""),
      .facts = facts};
}

}  // namespace rdmascope::mesh
