#include "run/port_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "run/port_search.h"

namespace rdmascope {
namespace {

using Finding = PortSearch::Finding;

std::string titles_of(const datapath::PortOffers& offers) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> titles;
  for (const datapath::PortOffer& offer : offers) titles.push_back(offer.title());
  if (titles.size() > kMostListed) {
    titles.resize(kMostListed);
    titles.emplace_back("...");
  }
  return fmt::format("{}", fmt::join(titles, ", "));
}

Fault no_candidate_fault(const PortSearch& search) {
  return {.message = "no RDMA port of this host fits one of the server's",
          .cause = fmt::format("they differ in link layer, address family or partition, have no "
                               "route to each other, or have the same address. Here: {}. There: {}",
                               titles_of(search.own()), titles_of(search.peer())),
          .remedy =
              "compare rdmascope devices on both hosts, and leave out --device, "
              "--peer-device, --bind, --gid-index and --pkey-index"};
}

Fault no_answer_fault(const std::string& tried) {
  return {.message = "no RDMA port of this host reaches one of the server's; tried " + tried,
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
  if (!best()) {
    search.probe({}, search.long_wait() - search.short_wait(), [&] { return best().has_value(); });
  }
  return best();
}

// Whether the run itself can tell more than the probes have.
bool deserves_a_try(const PortSearch& search) {
  // A firewall may drop UDP and let iWARP pass, and neither it nor EFA needs the proof.
  const verbs::Fabric fabric = search.own()[search.ranked()[0].own].fabric;
  return search.finding(0) != Finding::silent || fabric == verbs::Fabric::iwarp ||
         fabric == verbs::Fabric::efa;
}

std::string warning_about(const PortSearch& search, size_t chosen) {
  const auto faster =
      search.places_where([&](size_t place) { return search.speed(place) > search.speed(chosen); });
  if (faster.empty()) return "";
  return fmt::format(
      "this ran from {}, since no probe passed between faster ports: {}. To see why, give one such "
      "pair to rdmascope doctor as --device and --peer-device",
      search.list(std::array{chosen}), search.list(faster));
}

ChosenPorts search_and_conclude(PortSearch& search) {
  const auto& ranked = search.ranked();
  // With one pair there is nothing to choose, and the run says best what is wrong with it.
  const bool is_only_pair = ranked.size() == 1 && !search.needs_proof(0);
  const auto best = ranked.empty() ? std::nullopt
                    : is_only_pair ? std::optional<size_t>(0)
                                   : find_best(search);
  const datapath::PortCandidate pair =
      ranked.empty() ? datapath::PortCandidate() : ranked[best.value_or(0)];
  ChosenPorts chosen = chosen_from(pair, search.own(), search.peer());
  if (best) {
    chosen.warning = warning_about(search, *best);
  } else if (ranked.empty()) {
    chosen.fault = no_candidate_fault(search);
  } else if (!deserves_a_try(search)) {
    chosen.is_silent = true;
    chosen.fault = no_answer_fault(search.list(search.places_where(
        [&](size_t place) { return search.finding(place) == Finding::silent; })));
  }
  search.conclude({{"pair", candidate_to_json(pair)},
                   {"holds", !chosen.fault},
                   {"is_silent", chosen.is_silent},
                   {"warning", chosen.warning}},
                  best);
  return chosen;
}

// All of a run's QPs are on one port, so later servers must make do with the first one's.
datapath::PortOffer narrowed(datapath::PortOffer offer, std::optional<uint16_t> partition) {
  for (uint16_t& key : offer.partition_keys) {
    if (partition && verbs::partition_of(key) != *partition) key = 0;
  }
  return offer;
}

}  // namespace

ChosenPorts choose_ports_with(control::Channel& server, const PortSource& source,
                              const Json& parameters, const Stop& stop) {
  datapath::PortOffers own;
  try {
    own = source.offers("");
  } catch (const Error& error) {
    forgo_choice(server);
    return {.fault = error.fault()};
  }
  PortSearch search(server, source, own, parameters, PortSearch::Goal::best_pair, stop);
  // The server fails as soon as it needs its port, and says why.
  if (search.peer().empty()) return {.own = own.front()};
  const Json& earlier = search.earlier_choice();
  if (earlier.is_null()) return search_and_conclude(search);
  ChosenPorts chosen =
      chosen_from(candidate_from_json(earlier.at("pair"), own.size(), search.peer().size()), own,
                  search.peer());
  chosen.warning = earlier.at("warning");
  return chosen;
}

ChosenPorts choose_ports(const std::vector<control::Channel*>& servers, const Json& parameters,
                         const Stop& stop) {
  ChosenPorts chosen;
  for (control::Channel* server : servers) {
    if (chosen.fault) {
      forgo_choice(*server);
      continue;
    }
    PortSource source = port_source(*server, Side::client, parameters, stop);
    if (chosen.own) {
      source.offers = [offer = narrowed(*chosen.own, chosen.partition)](const std::string&) {
        return datapath::PortOffers{offer};
      };
    }
    ChosenPorts with_this = choose_ports_with(*server, source, parameters, stop);
    if (!chosen.own || with_this.fault) chosen = std::move(with_this);
  }
  return chosen;
}

}  // namespace rdmascope
