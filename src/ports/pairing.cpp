#include "ports/pairing.h"

#include "result/result.h"
#include "wire/token.h"

namespace rdmascope {

// What both sides need, and the server's.
namespace {

// A client chooses among what the operator has left, and never beyond it.
std::vector<verbs::Port> ports_for_client(const std::string& allowed, const std::string& asked) {
  if (asked.empty()) return verbs::survey_ports(allowed);
  std::vector<verbs::Port> ports = verbs::survey_ports(asked, "--peer-device");
  if (allowed.empty()) return ports;
  const auto usable = verbs::survey_ports(allowed);
  std::erase_if(ports, [&](const verbs::Port& port) {
    return std::ranges::count(usable, port.name(), &verbs::Port::name) == 0;
  });
  if (!ports.empty()) return ports;
  throw unsupported_error("the server may not use --peer-device " + asked,
                          "it was started with --device " + allowed,
                          "name one of those, or start rdmascope serve without --device");
}

// With --bind, the other ports are none of the run's business.
Survey survey_of(const std::vector<verbs::Port>& ports, const verbs::PortOptions& options,
                 const std::optional<host::Address>& control) {
  return {offers_from(ports, options, control),
          options.bind.empty() ? down_ports_among(ports, options.device) : DownPorts()};
}

Survey servers_survey(verbs::PortOptions options, const std::string& asked,
                      const std::optional<host::Address>& control) {
  // The server of a command without a PEER has only a copy of its client's options.
  if (!control && !asked.empty()) options = {};
  const std::vector<verbs::Port> ports = ports_for_client(options.device, asked);
  // An address without RDMA, such as a management network's, binds only the control port.
  const auto bound = host::Address::parse(options.bind);
  const auto has_it = [&](const verbs::Port& port) { return port.has_address(*bound); };
  if (bound && std::ranges::none_of(verbs::survey_ports(), has_it)) options.bind.clear();
  return survey_of(ports, options, control);
}

std::string make_secret() { return wire::make_challenge().substr(0, kProbeBytes); }

void require_offered(const PortCandidate& pair, const PortOffers& own, const PortOffers& peer) {
  if (pair.own >= own.size() || pair.peer >= peer.size())
    throw protocol_error("it names a port that was not offered");
}

bool is_own_infiniband_port(const PortOffer& offer) {
  return std::ranges::any_of(verbs::survey_ports(), [&](const verbs::Port& port) {
    return port.attributes.lid == offer.lid && std::ranges::any_of(port.gids, [&](const auto& gid) {
             return std::memcmp(gid.value.raw, offer.gid.raw, sizeof offer.gid) == 0;
           });
  });
}

/// Answers each port of the client that shows its secret.
class ProbeAnswerer {
 public:
  ProbeAnswerer(const PortOffers& own, const PortOffers& client, OpenProbeSocket open)
      : own_(own), client_(client), prober_(std::move(open)) {}

  // The client's heartbeats bound this.
  PortChoice await_choice(wire::Channel& client, const Stop& stop) {
    while (true) {
      prober_.advance();
      const auto message = client.receive_until(Deadline::after(pairs_.empty() ? 1s : 1ms), stop);
      if (!message) continue;
      if (message->is<PortChoice>()) return message->as<PortChoice>();
      stop.check();
      ProbeTargets reply;
      for (const auto& [pair, number] : message->as<ProbePairs>().pairs)
        reply.targets.push_back(expect(pair, number));
      client.send(reply);
    }
  }

  bool is_proof(const PortChoice& choice) const {
    for (size_t index = 0; index < pairs_.size(); ++index) {
      if (pairs_[index].own == choice.pair.own && pairs_[index].peer == choice.pair.peer &&
          prober_.probes[index].sends == choice.answer)
        return true;
    }
    return false;
  }

 private:
  std::pair<uint32_t, std::string> expect(const PortCandidate& pair, uint32_t number) {
    if (pairs_.size() == kMostProbes) throw protocol_error("it probes too many pairs");
    require_offered(pair, client_, own_);
    const PortOffer& own = own_[pair.peer];
    const bool fits = client_[pair.own].fabric == own.fabric &&
                      (!pair.partition || std::ranges::count(own.partition_keys, *pair.partition,
                                                             verbs::partition_of) > 0);
    ProbeSocket* socket = fits ? prober_.socket_on(own, pair.partition) : nullptr;
    const std::string secret = make_secret();
    pairs_.push_back(pair);
    prober_.probes.push_back(
        {Probe::Role::answers, socket, client_[pair.own], number,
         secret.substr(0, kSharedSecretBytes) + make_secret().substr(kSharedSecretBytes), secret});
    if (socket == nullptr) return {};
    return {socket->number(), secret};
  }

  const PortOffers& own_;
  const PortOffers& client_;
  Prober prober_;
  std::vector<PortCandidate> pairs_;  // one for each probe
};

}  // namespace

PortSource port_source(const wire::Channel& channel, Side side, const Json& parameters,
                       const Stop& stop) {
  auto options = options::from_json<verbs::PortOptions>(parameters);
  options.gid_rule = parameters.value("gid_rule", "");
  const auto control = channel.local_address();
  return {.survey =
              [=](const std::string& devices) {
                if (side == Side::server) return servers_survey(options, devices, control);
                return survey_of(verbs::survey_ports(options.device), options, control);
              },
          .open_socket = probe_sockets(options::from_json<verbs::PathOptions>(parameters), stop),
          .network_id = host::network_id(),
          .control_local = control,
          .control_remote = channel.peer_address()};
}

ChosenPorts chosen_from(const PortCandidate& candidate, const PortOffers& own,
                        const PortOffers& peer) {
  require_offered(candidate, own, peer);
  PortOffer mine = own[candidate.own];
  PortOffer theirs = peer[candidate.peer];
  if (!candidate.has_addresses && mine.fabric == verbs::Fabric::infiniband) {
    mine.address.reset();
    theirs.address.reset();
  }
  ChosenPorts chosen{.own = mine, .peer = theirs, .partition = candidate.partition};
  for (const PortOffer& offer : own) {
    if (offer.port != mine.port) result::add_once(chosen.others, offer.port);
  }
  return chosen;
}

bool may_send_unproven(const wire::Channel& peer, const MayReach& may_reach,
                       const PortOffer& port) {
  if (!may_reach) return true;
  // No subnet holds a LID, so only "any" allows one.
  if (port.fabric == verbs::Fabric::infiniband)
    return may_reach(host::Address::any(AF_INET6)) || is_own_infiniband_port(port);
  // On iWARP the client dials. An EFA reaches only its own security group.
  if (port.fabric != verbs::Fabric::roce) return true;
  const host::Address target = verbs::Gid{.value = port.gid}.address();
  const auto caller = peer.peer_address();
  return (caller && caller->same_host(target)) || !host::interface_of(target).empty() ||
         may_reach(target);
}

ChosenPorts answer_port_choice(wire::Channel& client, const MayReach& may_reach,
                               const PortSource& source, LastChoice* last, const Stop& stop) {
  const auto request = client.receive<ClientPorts>(stop);
  if (request.offers.empty()) return {.fault = Fault{.kind = FaultKind::stopped_by_peer}};
  if (request.offers.size() > kMostOffers) throw protocol_error("it lists too many ports");
  ServerPorts reply{.is_one_host = request.network == source.network_id};
  try {
    Survey own = source.survey(request.devices);
    reply.offers = std::move(own.offers);
    reply.down = std::move(own.down);
  } catch (const Error& error) {
    client.send(ServerPorts());
    return {.fault = error.fault()};
  }
  for (const PortOffer& offer : request.offers)
    reply.needs_proof.push_back(!may_send_unproven(client, may_reach, offer));
  if (source.control_remote) reply.control_source = source.control_remote->host();
  if (source.control_local) reply.control_target = source.control_local->host();
  const Json grounds = Json::array({encode(request), encode(reply)});
  if (last != nullptr && last->grounds == grounds) reply.choice = last->choice;
  client.send(reply);

  ProbeAnswerer answerer(reply.offers, request.offers, source.open_socket);
  const PortChoice choice = reply.choice ? *reply.choice : answerer.await_choice(client, stop);
  PortCandidate pair = choice.pair;
  std::swap(pair.own, pair.peer);
  ChosenPorts chosen = chosen_from(pair, reply.offers, request.offers);
  chosen.is_proven =
      reply.choice && last != nullptr ? last->proven.has_value() : answerer.is_proof(choice);
  chosen.is_silent = choice.is_silent;
  if (last != nullptr && choice.holds)
    *last = {grounds, choice, chosen.is_proven ? chosen.peer : std::nullopt};
  return chosen;
}

}  // namespace rdmascope
