#pragma once

#include "datapath/port_ranking.h"
#include "datapath/probe_socket.h"
#include "run/chosen_ports.h"
#include "run/session.h"

// How two ends choose their ports, before a benchmark starts:
//
//     client: ports {offers, devices, network}    without offers it ends here
//     server: ports {offers, needs_proof, ...}    likewise
//     client: probe {pairs}                       server: probe {pairs}     none, once or twice
//     client: choice {pair, answer}
//
// For a probe the server gives a secret over the control connection, and the client sends it from
// its port to the server's. Only then does the server answer that port, with a second secret, which
// the client hands back in its choice.
namespace rdmascope {

constexpr size_t kMostProbes = 256;
/// The second secret starts with this much of the first, which tells whose it is.
constexpr size_t kSharedSecretBytes = 8;

/// What one end brings to the choice.
struct PortSource {
  /// Throws if it has none. On a server `devices` is the client's --peer-device.
  std::function<datapath::PortOffers(const std::string& devices)> offers;
  datapath::OpenProbeSocket open_socket;
  std::string network_id;
  std::optional<host::Address> control_local;
  std::optional<host::Address> control_remote;
  decltype(datapath::PathFacts::reach_of) reach_of = host::reach_of;
};

/// This host's, for a run with these parameters.
PortSource port_source(const control::Channel& channel, Side side, const Json& parameters,
                       const Stop& stop);

/// The client's side, with each of the session's servers in turn. They must all expect it.
ChosenPorts choose_ports(const std::vector<control::Channel*>& servers, const Json& parameters,
                         const Stop& stop);
ChosenPorts choose_ports_with(control::Channel& server, const PortSource& source,
                              const Json& parameters, const Stop& stop);
/// Tells a server that expects a choice to choose alone.
inline void forgo_choice(control::Channel& server) {
  server.send("ports", {{"offers", Json::array()}});
}

/// A client's last choice, which holds while nothing that it went by changes.
struct ProbeFindings {
  Json grounds;
  Json choice;
  bool is_proven = false;
};

/// The server's side. `findings` may be null.
ChosenPorts answer_port_choice(const Peer& client, const PortSource& source,
                               ProbeFindings* findings, const Stop& stop);

/// Whether this host may send RDMA packets to a port that `peer` names and has not proven.
bool may_send_unproven(const Peer& peer, verbs::Fabric fabric, const ibv_gid& gid);

/// The two offers that `candidate` names, for the end whose `own` they are.
ChosenPorts chosen_from(const datapath::PortCandidate& candidate, const datapath::PortOffers& own,
                        const datapath::PortOffers& peer);
/// On the wire `own` is the client's.
Json candidate_to_json(const datapath::PortCandidate& candidate);
datapath::PortCandidate candidate_from_json(const Json& sent, size_t client_offers,
                                            size_t server_offers);

}  // namespace rdmascope
