#include <algorithm>
#include <cstring>
#include <utility>

#include "control/token.h"
#include "datapath/protocol.h"
#include "run/port_choice.h"

namespace rdmascope {
namespace {

using datapath::PortOffer;
using datapath::PortOffers;
using datapath::ProbeSocket;

// With a forged source address, this is all that a client can have sent to a third host.
constexpr unsigned kMostAnswers = 8;

std::string make_secret() { return control::make_challenge().substr(0, datapath::kProbeBytes); }

bool is_from(const ProbeSocket::Arrival& arrival, const PortOffer& port) {
  return (!arrival.gid || std::memcmp(arrival.gid->raw, port.gid.raw, sizeof port.gid) == 0) &&
         arrival.lid.value_or(port.lid) == port.lid &&
         (!arrival.address || (port.address && arrival.address->same_host(*port.address)));
}

/// Answers each port of the client that shows its secret.
class ProbeAnswerer {
 public:
  ProbeAnswerer(const PortOffers& own, const PortOffers& client, datapath::OpenProbeSocket open)
      : own_(own), client_(client), sockets_(own, std::move(open)) {}

  /// Gives the reply to a "probe".
  Json expect(const Json& pairs) {
    Json replies = Json::array();
    for (const Json& sent : pairs) {
      if (probes_.size() == kMostProbes) throw datapath::protocol_error("it probes too many pairs");
      const auto pair = candidate_from_json(sent, client_.size(), own_.size());
      const bool fits = client_[pair.own].fabric == own_[pair.peer].fabric &&
                        (!pair.partition || has_partition(own_[pair.peer], *pair.partition));
      const Expected& probe = probes_.emplace_back(Expected{
          pair, fits ? sockets_.at(pair.peer, pair.partition) : nullptr, sent.at("number")});
      replies.push_back(probe.socket == nullptr
                            ? Json::object()
                            : Json{{"number", probe.socket->number()}, {"secret", probe.secret}});
    }
    return replies;
  }

  bool is_idle() const { return probes_.empty(); }

  void answer() {
    sockets_.receive_all([&](ProbeSocket& socket, const ProbeSocket::Arrival& arrival) {
      const auto probe = std::ranges::find(probes_, arrival.secret, &Expected::secret);
      if (probe != probes_.end() && probe->socket == &socket &&
          is_from(arrival, client_[probe->pair.own]))
        probe->is_owed = probe->answers < kMostAnswers;
    });
    for (Expected& probe : probes_) {
      if (!probe.is_owed ||
          !probe.socket->send(client_[probe.pair.own], probe.number, probe.answer))
        continue;
      probe.is_owed = false;
      ++probe.answers;
    }
  }

  bool is_proof(const datapath::PortCandidate& pair, const std::string& answer) const {
    return std::ranges::any_of(probes_, [&](const Expected& probe) {
      return probe.pair.own == pair.own && probe.pair.peer == pair.peer && probe.answer == answer;
    });
  }

 private:
  struct Expected {
    datapath::PortCandidate pair;
    ProbeSocket* socket = nullptr;
    uint32_t number = 0;
    std::string secret = make_secret();
    std::string answer =
        secret.substr(0, kSharedSecretBytes) + make_secret().substr(kSharedSecretBytes);
    bool is_owed = false;
    unsigned answers = 0;
  };

  static bool has_partition(const PortOffer& port, uint16_t partition) {
    return std::ranges::count(port.partition_keys, partition, verbs::partition_of) > 0;
  }

  const PortOffers& own_;
  const PortOffers& client_;
  datapath::ProbeSockets sockets_;
  std::vector<Expected> probes_;
};

// The client's heartbeats bound this.
Json await_choice(control::Channel& client, ProbeAnswerer& answerer, const Stop& stop) {
  while (true) {
    answerer.answer();
    const Deadline pause = Deadline::after(answerer.is_idle() ? 1s : 1ms);
    const auto message = client.receive_until(pause, stop);
    if (!message) continue;
    if (message->contains("pair")) return *message;
    stop.check();
    client.send("probe", {{"pairs", answerer.expect(message->at("pairs"))}});
  }
}

Json describe_server(const Peer& client, const PortSource& source, const PortOffers& own,
                     const PortOffers& theirs, const Json& request) {
  Json reply{{"offers", offers_to_json(own)},
             {"is_one_host", request.at("network") == source.network_id},
             {"needs_proof", Json::array()}};
  for (const PortOffer& offer : theirs)
    reply["needs_proof"].push_back(!may_send_unproven(client, offer.fabric, offer.gid));
  if (source.control_remote) reply["control_source"] = source.control_remote->host();
  if (source.control_local) reply["control_target"] = source.control_local->host();
  return reply;
}

}  // namespace

bool may_send_unproven(const Peer& peer, verbs::Fabric fabric, const ibv_gid& gid) {
  if (!peer.may_reach) return true;
  // No subnet holds a LID, so only "any" allows one.
  if (fabric == verbs::Fabric::infiniband) return peer.may_reach(host::Address::any(AF_INET6));
  // On iWARP the client dials. An EFA reaches only its own security group.
  if (fabric != verbs::Fabric::roce) return true;
  const host::Address target = verbs::Gid{.value = gid}.address();
  const auto caller = peer.channel->peer_address();
  return (caller && caller->same_host(target)) || !host::interface_of(target).empty() ||
         peer.may_reach(target);
}

ChosenPorts answer_port_choice(const Peer& client, const PortSource& source,
                               ProbeFindings* findings, const Stop& stop) {
  control::Channel& channel = *client.channel;
  const Json request = channel.receive("ports", stop);
  const PortOffers theirs = datapath::offers_from_json(request.at("offers"));
  if (theirs.empty()) return {};
  PortOffers own;
  try {
    own = source.offers(request.at("devices"));
  } catch (const Error& error) {
    channel.send("ports", {{"offers", Json::array()}});
    return {.fault = error.fault()};
  }
  Json reply = describe_server(client, source, own, theirs, request);
  const Json grounds = Json::array({request, reply});
  const bool is_known = findings != nullptr && findings->grounds == grounds;
  if (is_known) reply["choice"] = findings->choice;
  channel.send("ports", reply);

  ProbeAnswerer answerer(own, theirs, source.open_socket);
  const Json choice = is_known ? findings->choice : await_choice(channel, answerer, stop);
  datapath::PortCandidate pair = candidate_from_json(choice.at("pair"), theirs.size(), own.size());
  const bool is_proven =
      is_known ? findings->is_proven : answerer.is_proof(pair, choice.value("answer", ""));
  std::swap(pair.own, pair.peer);
  ChosenPorts chosen = chosen_from(pair, own, theirs);
  chosen.is_proven = is_proven;
  chosen.is_silent = choice.value("is_silent", false);
  if (findings != nullptr && choice.value("holds", false)) *findings = {grounds, choice, is_proven};
  return chosen;
}

}  // namespace rdmascope
