#include <fmt/ranges.h>

#include "ports/common_options.h"
#include "ports/pairing.h"

namespace rdmascope {
namespace {

constexpr size_t kMostPairsListed = 8;

// Behind NAT, a proxy or a tunnel, the control connection proves no path between two ports.
bool is_direct(const PortSource& source, const ServerPorts& reply) {
  return source.control_local && source.control_local->host() == reply.control_source &&
         source.control_remote && source.control_remote->host() == reply.control_target;
}

int preferred_family(const PortSource& source, const std::string& bind) {
  if (const auto bound = host::Address::parse(bind)) return bound->family();
  const auto& control = source.control_local;
  return control && !control->is_loopback() ? control->family() : AF_INET;
}

/// The client's search for pairs of ports that reach each other. Making one swaps the offers with
/// the server, which then waits for conclude(), unless it has no ports or knows the choice.
class PortSearch {
 public:
  enum class Goal { best_pair, every_port };
  enum class Finding { untried, unprobed, silent, answered };
  using Places = std::vector<size_t>;

  PortSearch(wire::Channel& server, const PortSource& source, Survey own, const Json& parameters,
             Goal goal, const Stop& stop)
      : server_(server),
        stop_(stop),
        timeout_(timeout_of(parameters)),
        own_(std::move(own.offers)),
        own_down_(std::move(own.down)),
        prober_(source.open_socket) {
    const auto common = options::from_json<CommonOptions>(parameters);
    const auto path = options::from_json<verbs::PathOptions>(parameters);
    server.send(ClientPorts{own_, common.peer_device, source.network_id, options::to_json(path)});
    reply_ = server.receive<ServerPorts>(stop);
    if (peer().empty() || reply_.choice) return;
    wire::require_length(reply_.needs_proof, own_.size());
    if (peer().size() > kMostOffers) throw protocol_error("it lists too many ports");
    PathFacts facts{.is_one_host = reply_.is_one_host,
                    .family = preferred_family(source, common.port.bind),
                    .partition_index = path.pkey_index,
                    .reach_of = source.reach_of,
                    .wants_routable = source.wants_routable};
    // Its ports would otherwise be paired with each other, and not each with its like.
    if (goal == Goal::best_pair) {
      if (is_direct(source, reply_)) facts.control_source = source.control_local;
      facts.control_target = source.control_remote;
    }
    ranked_ = rank_pairs(own_, peer(), facts);
  }

  const PortOffers& own() const { return own_; }
  const PortOffers& peer() const { return reply_.offers; }
  const DownPorts& own_down() const { return own_down_; }
  const DownPorts& peer_down() const { return reply_.down; }
  bool is_one_host() const { return reply_.is_one_host; }
  /// The choice that the server remembers from this client's last run.
  const std::optional<PortChoice>& earlier_choice() const { return reply_.choice; }
  /// Every place below is one in this list.
  const std::vector<PortCandidate>& ranked() const { return ranked_; }
  Finding finding(size_t place) const;
  bool needs_proof(size_t place) const { return reply_.needs_proof.at(ranked_[place].own); }
  /// It has answered, or needs not.
  bool works(size_t place) const {
    return ranked_[place].is_certain || finding(place) == Finding::answered;
  }

  Places places_where(const std::function<bool(size_t)>& holds) const {
    Places places;
    for (size_t place = 0; place < ranked_.size(); ++place) {
      if (holds(place)) places.push_back(place);
    }
    return places;
  }

  std::pair<bool, double> speed(size_t place) const {
    return speed_of(own_[ranked_[place].own], peer()[ranked_[place].peer]);
  }

  /// "mlx5_0:1 (192.0.2.1) to mlx5_0:1 (192.0.2.2), ... and 5 more"
  std::string list(std::span<const size_t> places) const {
    std::vector<std::string> pairs;
    for (const size_t place : places.first(std::min(places.size(), kMostPairsListed)))
      pairs.push_back(own_[ranked_[place].own].title() + " to " +
                      peer()[ranked_[place].peer].title());
    const size_t more = places.size() - pairs.size();
    return fmt::format("{}{}", fmt::join(pairs, ", "),
                       more == 0 ? "" : fmt::format(" and {} more", more));
  }

  /// Starts probing these too, and goes on with all until `is_done`, or `longest` has passed.
  void probe(std::span<const size_t> places, Duration longest,
             const std::function<bool()>& is_done) {
    start_probes(places);
    for (const Deadline deadline = Deadline::after(longest);;) {
      prober_.advance();
      if (is_done() || deadline.expired() || std::ranges::none_of(prober_.probes, &Probe::is_open))
        return;
      stop_.sleep_until(Deadline::after(2ms));
    }
  }

  /// How long the likeliest pairs get alone; how long others get when one pair is known to work;
  /// and how long they get otherwise.
  Duration first_wait() const { return std::min<Duration>(timeout_ / 8, 250ms); }
  Duration short_wait() const { return std::min(timeout_ / 4, kConclusiveSilence); }
  Duration long_wait() const {
    return std::clamp<Duration>(timeout_ * 3 / 4, kConclusiveSilence, 4s);
  }

  /// Sends the choice, with the proof if the pair at `place` has one.
  void conclude(PortChoice choice, std::optional<size_t> place);

 private:
  void start_probes(std::span<const size_t> places) {
    ProbePairs request;
    std::vector<std::pair<size_t, ProbeSocket*>> asked;
    for (const size_t place : places) {
      if (probes_.contains(place) || works(place) || started_ == kMostProbes) continue;
      stop_.check();
      probes_[place] = nullptr;
      ProbeSocket* socket = prober_.socket_on(own_[ranked_[place].own], ranked_[place].partition);
      if (socket == nullptr) continue;
      request.pairs.emplace_back(ranked_[place], socket->number());
      asked.emplace_back(place, socket);
      ++started_;
    }
    if (asked.empty()) return;
    server_.send(request);
    const auto [targets] = server_.receive<ProbeTargets>(stop_);
    wire::require_length(targets, asked.size());
    for (size_t index = 0; index < asked.size(); ++index) {
      const auto [place, socket] = asked[index];
      const auto& [number, secret] = targets[index];
      if (secret.empty()) continue;
      probes_[place] =
          &prober_.probes.emplace_back(Probe{Probe::Role::asks, socket, peer()[ranked_[place].peer],
                                             number, secret, secret.substr(0, kSharedSecretBytes)});
    }
  }

  wire::Channel& server_;
  const Stop& stop_;
  Duration timeout_;
  PortOffers own_;
  DownPorts own_down_;
  ServerPorts reply_;
  std::vector<PortCandidate> ranked_;
  /// By place; null where a socket is lacking.
  std::map<size_t, const Probe*> probes_;
  size_t started_ = 0;
  Prober prober_;
};

PortSearch::Finding PortSearch::finding(size_t place) const {
  const auto probe = probes_.find(place);
  if (probe == probes_.end()) return Finding::untried;
  if (probe->second == nullptr) return Finding::unprobed;
  return probe->second->heard ? Finding::answered : Finding::silent;
}

void PortSearch::conclude(PortChoice choice, std::optional<size_t> place) {
  if (place && finding(*place) == Finding::answered)
    choice.answer = probes_[*place]->heard.value_or("");
  server_.send(choice);
}

using Finding = PortSearch::Finding;

std::string titles_of(const PortOffers& offers) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> titles;
  for (const PortOffer& offer : offers) titles.push_back(offer.title());
  if (titles.size() > kMostListed) {
    titles.resize(kMostListed);
    titles.emplace_back("...");
  }
  return fmt::format("{}", fmt::join(titles, ", "));
}

Fault no_candidate_fault(const PortSearch& search) {
  if (const auto trouble = host::trouble_of_own_nodes()) return *trouble;
  return {.message = "no RDMA port of this host fits one of the server's",
          .cause = fmt::format("they differ in link layer, address family or partition, have no "
                               "route to each other, or have the same address. Here: {}. There: {}",
                               titles_of(search.own()), titles_of(search.peer())),
          .remedy =
              "compare rdmascope devices on both hosts, and leave out --device, "
              "--peer-device, --bind, --gid-index and --pkey-index"};
}

/// "--device mlx5_4:1"
std::string option_for(const PortSearch& search, size_t place) {
  return "--device " + search.own()[search.ranked()[place].own].port;
}

/// `slower` is the best pair that does work.
Fault no_answer_fault(const PortSearch& search, std::optional<size_t> slower) {
  const std::string tried = search.list(search.places_where([&](size_t place) {
    return slower ? search.speed(place) > search.speed(*slower)
                  : search.finding(place) == Finding::silent;
  }));
  return {.message = slower
                         ? fmt::format("no probe passed between the fastest ports: {}; {} takes a "
                                       "slower one on purpose",
                                       tried, option_for(search, *slower))
                         : "no RDMA port of this host reaches one of the server's; tried " + tried,
          .cause = "TCP reaches the server, but RDMA packets get no answer",
          .remedy = "run rdmascope doctor with the same PEER",
          .is_fatal = true,
          .symptom = Symptom::no_answer};
}

// Gives the place of the best pair that works.
std::optional<size_t> find_best(PortSearch& search) {
  const auto best = [&]() -> std::optional<size_t> {
    const auto working = search.places_where([&](size_t place) { return search.works(place); });
    return working.empty() ? std::nullopt : std::optional(working.front());
  };
  const auto is_settled = [&] {
    const auto found = best();
    // The port that the user named must not lose to one that only answers sooner.
    return found && search.speed(*found) == search.speed(0) &&
           (search.ranked()[*found].is_dialled || !search.ranked()[0].is_dialled);
  };
  // The likeliest pair goes alone, so that no other device is opened if it works.
  search.probe(std::array<size_t, 1>{0}, search.first_wait(), is_settled);
  if (is_settled()) return best();
  const size_t fallback = best().value_or(search.ranked().size());
  search.probe(search.places_where([&](size_t place) { return place < fallback; }),
               search.short_wait(), is_settled);
  const auto is_fastest = [&] {
    return best() && search.speed(best().value_or(0)) == search.speed(0);
  };
  if (!is_fastest()) search.probe({}, search.long_wait() - search.short_wait(), is_fastest);
  return best();
}

// Whether the run itself can tell more than the probes have.
bool deserves_a_try(const PortSearch& search) {
  // A firewall may drop UDP and let iWARP pass, and neither it nor EFA needs the proof.
  const verbs::Fabric fabric = search.own()[search.ranked()[0].own].fabric;
  return search.finding(0) != Finding::silent || fabric == verbs::Fabric::iwarp ||
         fabric == verbs::Fabric::efa;
}

bool has_one_pair_of_ports(const PortSearch& search) {
  const PortCandidate& first = search.ranked()[0];
  return std::ranges::all_of(search.ranked(), [&](const PortCandidate& pair) {
    return search.own()[pair.own].port == search.own()[first.own].port &&
           search.peer()[pair.peer].port == search.peer()[first.peer].port;
  });
}

// A port that is down has no speed. Its twin's tells, or else that only the control connection's
// ports are left.
std::optional<Fault> faster_port_is_down(const PortSearch& search, size_t chosen) {
  const auto first_due = [](const DownPorts& ports) {
    const auto found = std::ranges::find_if(ports, &DownPort::should_work);
    return found == ports.end() ? "" : found->port;
  };
  const auto has_faster = [&](const PortOffers& offers) {
    return std::ranges::any_of(
        offers, [&](const PortOffer& one) { return speed_of(one, one) > search.speed(chosen); });
  };
  const std::string here = first_due(search.own_down());
  const std::string there = first_due(search.peer_down());
  const bool is_last_resort = !here.empty() && !there.empty() && has_one_pair_of_ports(search) &&
                              search.ranked()[0].is_dialled && !search.is_one_host();
  const bool is_here = !here.empty() && (is_last_resort || has_faster(search.peer()));
  if (!is_here && (there.empty() || !has_faster(search.own()))) return {};
  return Fault{.message = is_here ? here + " is down" : "the server's " + there + " is down",
               .cause = "the run would take what may be a management port in its place: " +
                        search.list(std::array{chosen}),
               .remedy = fmt::format("run rdmascope doctor {}; {} takes the other port on purpose",
                                     is_here ? "here" : "there", option_for(search, chosen)),
               .is_fatal = true};
}

ChosenPorts search_and_conclude(PortSearch& search) {
  const auto& ranked = search.ranked();
  // With one pair there is nothing to choose, and the run says best what is wrong with it.
  const bool is_only_pair = ranked.size() == 1 && !search.needs_proof(0);
  const auto best = ranked.empty() ? std::nullopt
                    : is_only_pair ? std::optional<size_t>(0)
                                   : find_best(search);
  const bool is_fastest = best && search.speed(*best) == search.speed(0);
  const size_t place = is_fastest ? *best : 0;
  const PortCandidate pair = ranked.empty() ? PortCandidate() : ranked[place];
  ChosenPorts chosen = chosen_from(pair, search.own(), search.peer());
  if (is_fastest) {
    chosen.fault = faster_port_is_down(search, place);
    chosen.passed_over = search.list(search.places_where(
        [&](size_t other) { return other < place && search.finding(other) == Finding::silent; }));
  } else if (ranked.empty()) {
    chosen.fault = no_candidate_fault(search);
  } else if (best || !deserves_a_try(search)) {
    chosen.is_silent = true;
    chosen.fault = no_answer_fault(search, best);
  }
  search.conclude({pair, !chosen.fault, chosen.is_silent}, place);
  return chosen;
}

// All of a run's QPs are on one port, so later servers must make do with the first one's.
PortOffer narrowed(PortOffer offer, std::optional<uint16_t> partition) {
  for (uint16_t& key : offer.partition_keys) {
    if (partition && verbs::partition_of(key) != *partition) key = 0;
  }
  return offer;
}

PortSearch::Places find_every_pair(PortSearch& search) {
  const auto disjoint = [&](const std::function<bool(size_t)>& holds) {
    return disjoint_pairs(search.ranked(), search.places_where(holds), search.own(), search.peer());
  };
  const auto works = [&](size_t place) { return search.works(place); };
  const PortSearch::Places hoped = disjoint([](size_t /*place*/) { return true; });
  const auto is_complete = [&] { return disjoint(works).size() >= hoped.size(); };
  search.probe(hoped, search.first_wait(), is_complete);
  if (is_complete()) return disjoint(works);
  const PortSearch::Places found = disjoint(works);
  const auto is_still_free = [&](size_t place) {
    PortSearch::Places with_it = found;
    with_it.push_back(place);
    return disjoint_pairs(search.ranked(), with_it, search.own(), search.peer()) == with_it;
  };
  search.probe(search.places_where(is_still_free), search.long_wait(), is_complete);
  return disjoint(works);
}

bool has_address(const PortOffers& offers, const std::string& port) {
  return std::ranges::any_of(
      offers, [&](const PortOffer& offer) { return offer.port == port && !offer.is_link_local(); });
}

/// What is wrong with the port of the server that `own` was meant for, if one is left.
std::string trouble_of_twin(const PortSearch& search, const PortOffer& own,
                            const std::vector<PortPair>& pairs) {
  const bool is_due = has_address(search.own(), own.port);
  // One of another name will do, unless a port of that name is left here too.
  const auto is_twin = [&](const std::string& port, bool is_due_there) {
    if (port == own.port) return is_due || is_due_there;
    return is_due && is_due_there &&
           (!has_address(search.own(), port) ||
            std::ranges::count(pairs, port, &PortPair::device) > 0);
  };
  for (const DownPort& down : search.peer_down()) {
    if (is_twin(down.port, down.should_work)) return "the server's " + down.port + " is down";
  }
  for (const PortOffer& peer : search.peer()) {
    if (peer.fabric == own.fabric &&
        std::ranges::count(pairs, peer.port, &PortPair::peer_device) == 0 &&
        is_twin(peer.port, has_address(search.peer(), peer.port)))
      return "it does not reach the server's " + peer.title();
  }
  return "";
}

std::string why_unpaired(const PortSearch& search, const std::string& port) {
  const auto its = search.places_where(
      [&](size_t place) { return search.own()[search.ranked()[place].own].port == port; });
  if (its.empty()) return "the server has no port of its link layer, partition or network";
  if (search.finding(its.front()) == PortSearch::Finding::unprobed)
    return "it could not be probed; run with only this --device to see why";
  return "the server has no port left for it";
}

}  // namespace

ChosenPorts choose_ports_with(wire::Channel& server, const PortSource& source,
                              const Json& parameters, const Stop& stop) {
  Survey own;
  try {
    own = source.survey("");
  } catch (const Error& error) {
    server.send(ClientPorts());
    return {.fault = error.fault()};
  }
  PortSearch search(server, source, own, parameters, PortSearch::Goal::best_pair, stop);
  // The server fails as soon as it needs its port, and says why.
  if (search.peer().empty()) return {.own = own.offers.front()};
  const std::optional<PortChoice>& earlier = search.earlier_choice();
  ChosenPorts chosen =
      earlier ? chosen_from(earlier->pair, own.offers, search.peer()) : search_and_conclude(search);
  chosen.is_loopback = search.is_one_host() && loops_back(chosen.own.value_or(PortOffer()),
                                                          chosen.peer.value_or(PortOffer()));
  return chosen;
}

ChosenPorts choose_ports(const std::vector<wire::Channel*>& servers, const Json& parameters,
                         bool wants_routable, const Stop& stop) {
  ChosenPorts chosen;
  for (wire::Channel* server : servers) {
    if (chosen.fault) {
      server->send(ClientPorts());
      continue;
    }
    PortSource source = port_source(*server, Side::client, parameters, stop);
    source.wants_routable = wants_routable;
    if (chosen.own) {
      source.survey = [offer = narrowed(*chosen.own, chosen.partition)](const std::string&) {
        return Survey{{offer}};
      };
    }
    ChosenPorts with_this = choose_ports_with(*server, source, parameters, stop);
    chosen.is_loopback &= with_this.is_loopback;
    if (!chosen.own || with_this.fault) chosen = std::move(with_this);
  }
  return chosen;
}

PortPairs pair_ports_with(wire::Channel& server, const PortSource& source, const Json& parameters,
                          const Stop& stop) {
  Survey own;
  try {
    own = source.survey("");
  } catch (const Error&) {
    server.send(ClientPorts());
    throw;
  }
  PortSearch search(server, source, own, parameters, PortSearch::Goal::every_port, stop);
  // The server says why in its refusal, which this throws.
  if (search.peer().empty()) server.receive<wire::Refusal>(stop);
  PortPairs listed;
  for (const size_t place : find_every_pair(search)) {
    const PortCandidate& pair = search.ranked()[place];
    const auto& [port, peer] = std::pair(own.offers[pair.own].port, search.peer()[pair.peer].port);
    const bool is_due = has_address(own.offers, port);
    // Their link-local addresses have answered, and those would serve no job.
    if (is_due != has_address(search.peer(), peer) && !search.is_one_host()) {
      listed.faulty[port] =
          is_due ? "the server's " + peer + " has no address" : "it has no address";
    } else {
      listed.pairs.push_back({port, peer});
    }
  }
  search.conclude({}, {});
  for (const PortOffer& offer : own.offers) {
    if (std::ranges::count(listed.pairs, offer.port, &PortPair::device) > 0 ||
        listed.faulty.contains(offer.port))
      continue;
    const std::string trouble = trouble_of_twin(search, offer, listed.pairs);
    trouble.empty() ? listed.unused.emplace(offer.port, why_unpaired(search, offer.port))
                    : listed.faulty.emplace(offer.port, trouble);
  }
  for (const DownPort& down : own.down) {
    const bool has_twin = has_address(search.peer(), down.port) &&
                          std::ranges::count(listed.pairs, down.port, &PortPair::peer_device) == 0;
    (down.should_work || has_twin ? listed.faulty : listed.unused)[down.port] = "it is down";
  }
  return listed;
}

}  // namespace rdmascope
