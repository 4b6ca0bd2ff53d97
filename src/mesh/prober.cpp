#include "mesh/prober.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fault_json.h"
#include "datapath/protocol.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"

namespace rdmascope::mesh {
namespace {

constexpr Duration kBetweenProbes = 100ms;
/// Bounds what a root can have a member send.
constexpr Duration kLongestProbing = 1min;

Fault unanswered_probe_fault(const KeptPort& port, const datapath::PortOffer& peer) {
  return diagnosis::explain(diagnosis::fit_to_path(
      {.message = "no probe passed between the two ports", .symptom = Symptom::no_answer},
      diagnosis::path_of(port.endpoint(), peer.address)));
}

}  // namespace

std::optional<uint32_t> Prober::open(uint32_t offer, const KeptPort& port,
                                     std::optional<uint16_t> partition,
                                     const verbs::PathOptions& path) {
  ProbedPort& probed = ports_[offer] = {&port};
  // A firewall may drop UDP, which is all that iWARP could probe with, and let iWARP itself pass.
  if (port.offer().fabric == verbs::Fabric::iwarp) return {};
  try {
    probed.socket = datapath::probe_sockets(path, stop_)(port.offer(), partition);
    return probed.socket->number();
  } catch (const Error&) {
    return {};  // Its flows will say what is wrong.
  }
}

Prober::Pair Prober::read_pair(const Json& sent, const std::string& secret) {
  const Duration wait = std::min(Duration(sent.at("wait_ns").get<int64_t>()), kLongestProbing);
  Pair pair{.own = &ports_.at(sent.at("offer")),
            .peer = datapath::offers_from_json(Json::array({sent.at("peer")})).front(),
            .peers_number = sent.value("number", 0U),
            .secret = fmt::format("{:.16}{:016x}", secret, sent.at("id").get<uint64_t>()),
            .deadline = Deadline::after(wait)};
  const datapath::PortOffer& own = pair.own->port->offer();
  if (own.fabric != pair.peer.fabric) return pair;
  const bool goes_by_ip = own.fabric == verbs::Fabric::roce || own.fabric == verbs::Fabric::iwarp;
  host::Reach reach = host::Reach::on_link;
  bool is_allowed = true;
  if (goes_by_ip && own.address && pair.peer.address) {
    reach = host::reach_of({own.interface, *own.address}, *pair.peer.address);
    is_allowed = allowed_.allows(*pair.peer.address);
  }
  const bool has_route = reach <= host::Reach::through_gateway;
  if (pair.own->socket && sent.contains("number")) {
    pair.sends =
        is_allowed && (has_route || (reach == host::Reach::unrouted && sent.at("ignores_routes")));
  }
  // The flows then show whether the tables are right.
  if (has_route && !pair.sends) pair.heard_after = 0ns;
  return pair;
}

void Prober::begin(const Json& order) {
  end();
  if (order.at("pairs").size() > kMostProbesOfAPort * ports_.size())
    throw datapath::protocol_error("it asks for too many probes");
  for (const Json& sent : order.at("pairs")) pairs_.push_back(read_pair(sent, order.at("secret")));
  begun_ = Deadline::after(kLongestProbing);
  has_reported_ = false;
}

std::optional<Json> Prober::advance() {
  if (pairs_.empty()) return {};
  for (auto& [offer, port] : ports_) {
    for (size_t taken = 0; port.socket && taken < kMostProbesOfAPort; ++taken) {
      const auto arrival = port.socket->receive();
      if (!arrival) break;
      const auto pair = std::ranges::find(pairs_, arrival->secret, &Pair::secret);
      if (pair != pairs_.end() && pair->own == &port && !pair->heard_after)
        pair->heard_after = kLongestProbing - begun_.remaining();
    }
  }
  bool is_decided = true;
  for (Pair& pair : pairs_) {
    if (!pair.sends || pair.deadline.expired()) continue;
    if (!pair.heard_after) is_decided = false;
    if (pair.next_send.expired() &&
        pair.own->socket->send(pair.peer, pair.peers_number, pair.secret))
      pair.next_send = Deadline::after(kBetweenProbes);
  }
  if (!is_decided || std::exchange(has_reported_, true)) return {};
  return std::optional<Json>(std::in_place, findings());
}

Duration Prober::pause() const {
  const auto is_live = [](const Pair& pair) { return pair.sends && !pair.deadline.expired(); };
  if (pairs_.empty() || (has_reported_ && std::ranges::none_of(pairs_, is_live))) return 1min;
  // Most answers come at once, and a later one is in no hurry.
  return std::clamp<Duration>((kLongestProbing - begun_.remaining()) / 4, 2ms, 25ms);
}

Json Prober::findings() const {
  Json all = Json::array();
  std::vector<const ProbedPort*> explained;
  for (const Pair& pair : pairs_) {
    Json& finding = all.emplace_back(Json::object());
    if (pair.heard_after) {
      finding["heard_ns"] = nanoseconds(*pair.heard_after);
      if (!pair.sends) finding["is_assumed"] = true;
    } else if (pair.sends && std::ranges::count(explained, pair.own) == 0) {
      finding["fault"] = fault_to_wire(unanswered_probe_fault(*pair.own->port, pair.peer));
      explained.push_back(pair.own);
    }
  }
  return all;
}

}  // namespace rdmascope::mesh
