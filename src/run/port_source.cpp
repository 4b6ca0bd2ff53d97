// What both sides of the choice of ports need.

#include <algorithm>

#include "datapath/protocol.h"
#include "host/facts.h"
#include "run/port_choice.h"

namespace rdmascope {
namespace {

using Ports = std::vector<verbs::Port>;

// A client chooses among what the operator has left, and never beyond it.
Ports ports_for_client(const std::string& allowed, const std::string& asked) {
  if (asked.empty()) return verbs::survey_ports(allowed);
  Ports ports = verbs::survey_ports(asked, "--peer-device");
  if (allowed.empty()) return ports;
  const Ports usable = verbs::survey_ports(allowed);
  std::erase_if(ports, [&](const verbs::Port& port) {
    return std::ranges::count(usable, port.name(), &verbs::Port::name) == 0;
  });
  if (!ports.empty()) return ports;
  throw unsupported_error("the server may not use --peer-device " + asked,
                          "it was started with --device " + allowed,
                          "name one of those, or start rdmascope serve without --device");
}

datapath::PortOffers server_offers(verbs::PortOptions options, const std::string& asked,
                                   const std::optional<host::Address>& control) {
  // The server of a command without a PEER has only a copy of its client's options.
  if (!control && !asked.empty()) options = {};
  const Ports ports = ports_for_client(options.device, asked);
  // An address without RDMA, such as a management network's, binds only the control port.
  const auto bound = host::Address::parse(options.bind);
  const auto has_it = [&](const verbs::Port& port) { return port.has_address(*bound); };
  if (bound && std::ranges::none_of(verbs::survey_ports(), has_it)) options.bind.clear();
  return datapath::offers_from(ports, options, control);
}

}  // namespace

PortSource port_source(const control::Channel& channel, Side side, const Json& parameters,
                       const Stop& stop) {
  const auto options = options::from_json<verbs::PortOptions>(parameters);
  const auto control = channel.local_address();
  return {.offers =
              [=](const std::string& devices) {
                if (side == Side::server) return server_offers(options, devices, control);
                return datapath::offers_from(verbs::survey_ports(options.device), options, control);
              },
          .open_socket =
              datapath::probe_sockets(options::from_json<verbs::PathOptions>(parameters), stop),
          .network_id = host::network_id(),
          .control_local = control,
          .control_remote = channel.peer_address()};
}

ChosenPorts chosen_from(const datapath::PortCandidate& candidate, const datapath::PortOffers& own,
                        const datapath::PortOffers& peer) {
  datapath::PortOffer mine = own.at(candidate.own);
  datapath::PortOffer theirs = peer.at(candidate.peer);
  if (!candidate.has_addresses && mine.fabric == verbs::Fabric::infiniband) {
    mine.address.reset();
    theirs.address.reset();
  }
  ChosenPorts chosen{.own = mine, .peer = theirs, .partition = candidate.partition};
  for (const datapath::PortOffer& offer : own) {
    if (offer.port != mine.port) result::add_once(chosen.others, offer.port);
  }
  return chosen;
}

Json candidate_to_json(const datapath::PortCandidate& candidate) {
  Json sent{{"client", candidate.own},
            {"server", candidate.peer},
            {"has_addresses", candidate.has_addresses}};
  if (candidate.partition) sent["partition"] = *candidate.partition;
  return sent;
}

datapath::PortCandidate candidate_from_json(const Json& sent, size_t client_offers,
                                            size_t server_offers) {
  datapath::PortCandidate candidate{.own = sent.at("client"),
                                    .peer = sent.at("server"),
                                    .has_addresses = sent.at("has_addresses")};
  if (sent.contains("partition"))
    candidate.partition = verbs::partition_of(sent["partition"].get<uint16_t>());
  if (candidate.own >= client_offers || candidate.peer >= server_offers)
    throw datapath::protocol_error("it names a port that was not offered");
  return candidate;
}

}  // namespace rdmascope
