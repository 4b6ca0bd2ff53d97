#include "run/port_search.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace rdmascope {
namespace {

constexpr Duration kProbeInterval = 100ms;
constexpr size_t kMostPairsListed = 8;

// Behind NAT or a tunnel, an address of the control connection says nothing about a port.
std::optional<host::Address> if_both_see(const std::optional<host::Address>& here,
                                         const std::string& there) {
  return here && here->host() == there ? here : std::nullopt;
}

int preferred_family(const PortSource& source, const std::string& bind) {
  if (const auto bound = host::Address::parse(bind)) return bound->family();
  const auto& control = source.control_local;
  return control && !control->is_loopback() ? control->family() : AF_INET;
}

}  // namespace

PortSearch::PortSearch(control::Channel& server, const PortSource& source, datapath::PortOffers own,
                       const Json& parameters, Goal goal, const Stop& stop)
    : server_(server),
      stop_(stop),
      timeout_(timeout_of(parameters)),
      own_(std::move(own)),
      sockets_(own_, source.open_socket) {
  const auto common = options::from_json<CommonOptions>(parameters);
  const auto path = options::from_json<verbs::PathOptions>(parameters);
  // The path is there so that a choice that was made for another is not taken again.
  server.send("ports", {{"offers", offers_to_json(own_)},
                        {"devices", common.peer_device},
                        {"network", source.network_id},
                        {"path", options::to_json(path)}});
  const Json reply = server.receive("ports", stop);
  peer_ = datapath::offers_from_json(reply.at("offers"));
  if (peer_.empty()) return;
  earlier_choice_ = reply.value("choice", Json());
  if (!earlier_choice_.is_null()) return;
  needs_proof_ = reply.at("needs_proof").get<std::vector<bool>>();
  datapath::PathFacts facts{.is_one_host = reply.at("is_one_host"),
                            .family = preferred_family(source, common.port.bind),
                            .partition_index = path.pkey_index,
                            .reach_of = source.reach_of};
  // Its ports would otherwise be paired with each other, and not each with its like.
  if (goal == Goal::best_pair) {
    facts.control_source = if_both_see(source.control_local, reply.value("control_source", ""));
    facts.control_target = if_both_see(source.control_remote, reply.value("control_target", ""));
  }
  ranked_ = rank_pairs(own_, peer_, facts);
  probes_.resize(ranked_.size());
}

PortSearch::Places PortSearch::places_where(const std::function<bool(size_t)>& holds) const {
  Places places;
  for (size_t place = 0; place < ranked_.size(); ++place) {
    if (holds(place)) places.push_back(place);
  }
  return places;
}

std::string PortSearch::list(std::span<const size_t> places) const {
  std::vector<std::string> pairs;
  for (const size_t place : places.first(std::min(places.size(), kMostPairsListed)))
    pairs.push_back(own_[ranked_[place].own].title() + " to " + peer_[ranked_[place].peer].title());
  const size_t more = places.size() - pairs.size();
  return fmt::format("{}{}", fmt::join(pairs, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", more));
}

void PortSearch::start_probes(std::span<const size_t> places) {
  Json pairs = Json::array();
  Places asked;
  for (const size_t place : places) {
    Probe& probe = probes_[place];
    if (probe.finding != Finding::untried || works(place) || started_ == kMostProbes) continue;
    stop_.check();
    probe.finding = Finding::unprobed;
    probe.socket = sockets_.at(ranked_[place].own, ranked_[place].partition);
    if (probe.socket == nullptr) continue;
    pairs.emplace_back(candidate_to_json(ranked_[place]))["number"] = probe.socket->number();
    asked.push_back(place);
    ++started_;
  }
  if (asked.empty()) return;
  server_.send("probe", {{"pairs", std::move(pairs)}});
  const Json replies = server_.receive("probe", stop_).at("pairs");
  for (size_t index = 0; index < asked.size(); ++index) {
    const Json& reply = replies.at(index);
    if (!reply.contains("secret")) continue;
    Probe& probe = probes_[asked[index]];
    probe.finding = Finding::silent;
    probe.number = reply.at("number");
    probe.secret = reply.at("secret");
  }
}

void PortSearch::probe(std::span<const size_t> places, Duration longest,
                       const std::function<bool()>& is_done) {
  start_probes(places);
  const auto take = [&](datapath::ProbeSocket& /*socket*/,
                        const datapath::ProbeSocket::Arrival& arrival) {
    // An answer starts as the secret that it answers.
    const auto probe = std::ranges::find_if(probes_, [&](const Probe& sent) {
      return sent.finding == Finding::silent &&
             arrival.secret.starts_with(sent.secret.substr(0, kSharedSecretBytes));
    });
    if (probe == probes_.end()) return;
    probe->finding = Finding::answered;
    probe->answer = arrival.secret;
  };
  for (const Deadline deadline = Deadline::after(longest);;) {
    sockets_.receive_all(take);
    if (is_done() || deadline.expired() ||
        std::ranges::count(probes_, Finding::silent, &Probe::finding) == 0)
      return;
    for (size_t place = 0; place < probes_.size(); ++place) {
      Probe& probe = probes_[place];
      if (probe.finding == Finding::silent && probe.next_send.expired() &&
          probe.socket->send(peer_[ranked_[place].peer], probe.number, probe.secret))
        probe.next_send = Deadline::after(kProbeInterval);
    }
    stop_.sleep_until(Deadline::after(2ms));
  }
}

void PortSearch::conclude(Json choice, std::optional<size_t> place) {
  if (place) choice["answer"] = probes_[*place].answer;
  server_.send("choice", choice);
}

}  // namespace rdmascope
