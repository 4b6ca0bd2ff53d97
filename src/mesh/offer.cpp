#include "mesh/offer.h"

#include <algorithm>

namespace rdmascope::mesh {
namespace {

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

std::vector<DownPort> down_ports_among(const std::vector<verbs::Port>& ports) {
  std::vector<DownPort> down;
  for (const verbs::Port& port : ports) {
    const bool is_ethernet = port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    // Without its interface, it is another namespace's.
    if (port.is_active() || (is_ethernet && port.interface.empty())) continue;
    DownPort& entry = down.emplace_back(DownPort{port.name()});
    for (const host::InterfaceAddress& own : port.addresses) {
      if (entry.subnet.empty()) entry.subnet = rail_subnet(port.fabric(), own.address);
    }
  }
  return down;
}

}  // namespace

Survey survey_offers(const verbs::PortOptions& options, const std::string& devices,
                     const std::optional<host::Address>& control) {
  std::vector<verbs::Port> ports = verbs::survey_ports(options.device);
  Survey survey{.unmatched_names = keep_named(ports, devices)};
  for (datapath::PortOffer& port : datapath::offers_from(ports, options, control)) {
    std::string subnet = rail_subnet(port.fabric, port.address);
    survey.offers.push_back(
        {std::move(port), std::move(subnet), static_cast<uint32_t>(survey.offers.size())});
  }
  survey.down = down_ports_among(ports);
  return survey;
}

Json port_to_wire(const datapath::PortOffer& port) {
  return datapath::offers_to_json({port}).front();
}

datapath::PortOffer port_from_wire(const Json& sent) {
  return datapath::offers_from_json(Json::array({sent})).front();
}

Json Survey::to_wire() const {
  Json sent{{"offers", Json::array()}, {"down", Json::array()}, {"unmatched", unmatched_names}};
  for (const Offer& offer : offers) {
    Json& entry = sent["offers"].emplace_back(Json::object());
    if (!offer.device().empty())
      entry = {{"port", port_to_wire(offer.port)}, {"subnet", offer.subnet}};
  }
  for (const DownPort& port : down)
    sent["down"].push_back({{"device", port.device}, {"subnet", port.subnet}});
  return sent;
}

Survey Survey::from_wire(const Json& sent) {
  Survey survey{.unmatched_names = sent.at("unmatched")};
  for (const Json& entry : sent.at("offers")) {
    survey.offers.push_back(
        {entry.empty() ? datapath::PortOffer() : port_from_wire(entry.at("port")),
         entry.value("subnet", ""), static_cast<uint32_t>(survey.offers.size())});
  }
  for (const Json& entry : sent.at("down"))
    survey.down.push_back({entry.at("device"), entry.at("subnet")});
  return survey;
}

}  // namespace rdmascope::mesh
