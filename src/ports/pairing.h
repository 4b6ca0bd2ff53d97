#pragma once

#include "host/threads.h"
#include "ports/prober.h"
#include "ports/ranking.h"
#include "wire/channel.h"

namespace rdmascope {

// How two ends choose their ports, before a benchmark starts:
//
//     client: ClientPorts      without offers it ends here
//     server: ServerPorts      likewise
//     client: ProbePairs       server: ProbeTargets      none, once or twice
//     client: PortChoice
//
// For a probe the server gives a secret over the control connection, and the client sends it from
// its port to the server's. Only then does the server answer that port, with a second secret, which
// the client hands back in its choice.

constexpr size_t kMostProbes = 256;
/// The second secret starts with this much of the first, which tells whose it is.
constexpr size_t kSharedSecretBytes = 8;

/// In a candidate that is sent, `own` is the client's.
struct PortChoice {
  PortCandidate pair;
  /// It will do for later runs too.
  bool holds = false;
  bool is_silent = false;
  std::string answer;
  MESSAGE("choice", pair, holds, is_silent, answer)
};

struct ClientPorts {
  PortOffers offers;
  std::string devices;  // --peer-device
  std::string network;
  /// So that a choice that was made for another path is not taken again.
  Json path;
  MESSAGE("ports", offers, devices, network, path)
};

struct ServerPorts {
  PortOffers offers;
  bool is_one_host = false;
  /// For each of the client's offers.
  std::vector<bool> needs_proof;
  std::string control_source;
  std::string control_target;
  /// That of this client's last run, if it still holds.
  std::optional<PortChoice> choice;
  DownPorts down;
  MESSAGE("ports", offers, is_one_host, needs_proof, control_source, control_target, choice, down)
};

struct ProbePairs {
  /// Each with the number of the client's socket.
  std::vector<std::pair<PortCandidate, uint32_t>> pairs;
  MESSAGE("probe", pairs)
};

struct ProbeTargets {
  /// For each pair the server's socket and the secret; no secret if it has no socket.
  std::vector<std::pair<uint32_t, std::string>> targets;
  MESSAGE("probe", targets)
};

/// Asks a server for every pair of ports. The two then talk as for the choice of one.
struct ListPairs {
  Json path = Json::object();
  MESSAGE("pairs", path)
};

/// What one end brings to the choice.
struct PortSource {
  /// Throws if it has none. On a server `devices` is the client's --peer-device.
  std::function<Survey(const std::string& devices)> survey;
  OpenProbeSocket open_socket;
  std::string network_id;
  std::optional<host::Address> control_local;
  std::optional<host::Address> control_remote;
  decltype(PathFacts::reach_of) reach_of = host::reach_of;
  bool wants_routable = false;
};

/// This host's, for a run with these parameters.
PortSource port_source(const wire::Channel& channel, Side side, const Json& parameters,
                       const Stop& stop);

class KeptPort;

/// What two ends have agreed on about their ports, as one of them sees it.
struct ChosenPorts {
  /// Without `own` and `fault`, an end without a peer chooses alone.
  std::optional<PortOffer> own;
  std::optional<PortOffer> peer;
  std::optional<uint16_t> partition;
  /// Set if `own` is open already.
  const KeptPort* kept = nullptr;
  /// The peer's port has shown a secret over RDMA, and read one.
  bool is_proven = false;
  /// No probe passed, so the two are only the likeliest pair.
  bool is_silent = false;
  /// This end's other ports that could have been chosen.
  std::vector<std::string> others;
  /// Likelier pairs, on which no probe passed; empty if there is none.
  std::string passed_over;
  /// The data crosses no link.
  bool is_loopback = false;
  /// Why there is no pair. A run that needs a port fails with it.
  std::optional<Fault> fault;
};

/// The two offers that `candidate` names, for the end whose `own` they are. Throws if it names
/// another.
ChosenPorts chosen_from(const PortCandidate& candidate, const PortOffers& own,
                        const PortOffers& peer);

/// The client's side, with each of the session's servers in turn. They must all expect it.
ChosenPorts choose_ports(const std::vector<wire::Channel*>& servers, const Json& parameters,
                         bool wants_routable, const Stop& stop);
ChosenPorts choose_ports_with(wire::Channel& server, const PortSource& source,
                              const Json& parameters, const Stop& stop);

/// A port of this host, and what a run on several gives it.
struct PortPair {
  std::string device;         // as the parameter takes it: "mlx5_0:1"
  std::string peer_device;    // empty for a loopback
  host::CpuList cpus;         // it and its local server stay on these; none for any
  bool pins_threads = false;  // each to one of them, as --cpus does
};

struct PortPairs {
  /// They reach each other, and no port is in two of them. The fastest come first.
  std::vector<PortPair> pairs;
  /// Why each of the other ports is left out: those that may be unused, and those that should work.
  std::map<std::string, std::string> unused;
  std::map<std::string, std::string> faulty;
};

/// Among the ports that the parameters' `device` and `peer_device` allow, once the server has had
/// a ListPairs. Throws if an end has none.
PortPairs pair_ports_with(wire::Channel& server, const PortSource& source, const Json& parameters,
                          const Stop& stop);

/// Whether an address is among the other hosts that a peer may have packets sent to. Without the
/// function, any is.
using MayReach = std::function<bool(const host::Address&)>;

/// A client's last choice, which holds while nothing that it went by changes.
struct LastChoice {
  Json grounds;
  PortChoice choice;
  /// The client's port, if it has shown a secret over RDMA.
  std::optional<PortOffer> proven;
};

/// The server's side. `last` may be null.
ChosenPorts answer_port_choice(wire::Channel& client, const MayReach& may_reach,
                               const PortSource& source, LastChoice* last, const Stop& stop);

/// Whether this host may send RDMA packets to a port that its peer names and has not proven.
bool may_send_unproven(const wire::Channel& peer, const MayReach& may_reach, const PortOffer& port);

}  // namespace rdmascope
