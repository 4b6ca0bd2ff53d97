#include "run/port_pairs.h"

#include <algorithm>

#include "base/finally.h"
#include "diagnosis/explain.h"
#include "run/port_search.h"

namespace rdmascope {
namespace {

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

std::string why_unpaired(const PortSearch& search, const std::string& port) {
  const auto its = search.places_where(
      [&](size_t place) { return search.own()[search.ranked()[place].own].port == port; });
  if (its.empty()) return "the server has no port of its link layer, partition or network";
  if (std::ranges::count(its, PortSearch::Finding::silent,
                         [&](size_t place) { return search.finding(place); }) > 0)
    return "it reaches none of the server's ports that are left";
  if (search.finding(its.front()) == PortSearch::Finding::unprobed)
    return "it could not be probed; run with only this --device to see why";
  return "the server has no port left for it";
}

}  // namespace

PortPairs pair_ports_with(control::Channel& server, const PortSource& source,
                          const Json& parameters, const Stop& stop) {
  datapath::PortOffers own;
  try {
    own = source.offers("");
  } catch (const Error&) {
    forgo_choice(server);
    throw;
  }
  PortSearch search(server, source, own, parameters, PortSearch::Goal::every_port, stop);
  // The server says why in its refusal, which this throws.
  if (search.peer().empty()) server.receive("refusal", stop);
  PortPairs listed;
  for (const size_t place : find_every_pair(search)) {
    const datapath::PortCandidate& pair = search.ranked()[place];
    listed.pairs.push_back({own[pair.own].port, search.peer()[pair.peer].port});
  }
  search.conclude({{"pair", candidate_to_json({})}}, {});
  for (const datapath::PortOffer& offer : own) {
    if (std::ranges::count(listed.pairs, offer.port, &PortPairs::Pair::device) == 0 &&
        std::ranges::count(listed.unpaired, offer.port, &PortPairs::Unpaired::device) == 0)
      listed.unpaired.push_back({offer.port, why_unpaired(search, offer.port)});
  }
  return listed;
}

PortPairs list_port_pairs(control::Channel& server, const Json& parameters, const Stop& stop) {
  const auto path = options::from_json<verbs::PathOptions>(parameters);
  server.send("pairs", {{"parameters", options::to_json(path)}});
  PortPairs listed = pair_ports_with(server, port_source(server, Side::client, parameters, stop),
                                     parameters, stop);
  const auto options = options::from_json<verbs::PortOptions>(parameters);
  for (const verbs::Port& port : verbs::survey_ports(options.device)) {
    if (!port.is_active()) listed.unpaired.push_back({port.name(), "it is down"});
  }
  return listed;
}

void serve_port_pairs(control::Channel& client, const Json& request, const ServerSettings& settings,
                      const Interrupt& interrupt) {
  Json parameters =
      options::to_json(options::from_json<verbs::PathOptions>(request.at("parameters")));
  parameters.update(settings.local_parameters);
  Stop stop(interrupt);
  client.watch(&stop);
  const Finally unwatch([&] { client.watch(nullptr); });
  const auto watchdog = refuse_if_stuck(client, client.timeout(), interrupt, "server");
  const ChosenPorts chosen =
      answer_port_choice({.channel = &client, .may_reach = settings.may_reach},
                         port_source(client, Side::server, parameters, stop), nullptr, stop);
  if (!chosen.fault) return;
  Fault fault = diagnosis::explain(*chosen.fault);
  fault.side = "server";
  throw Error(fault);
}

}  // namespace rdmascope
