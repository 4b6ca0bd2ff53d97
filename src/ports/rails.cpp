#include "ports/rails.h"

namespace rdmascope {
namespace {

/// A silence of this long after a flow has failed is no chance, and keeps within what a failure may
/// take beyond --timeout.
constexpr Duration kShortestRecheck = 600ms;
/// Most of a port's probes may cross a dead link between switches.
constexpr size_t kNeighboursRechecked = 8;

/// Each endpoint against the next ones that it reached before, on other hosts.
std::set<Flow> neighbours_within(const Rails& rails, const std::vector<uint32_t>& rail,
                                 std::span<const PortOffer> ports) {
  std::map<uint32_t, std::map<uint32_t, std::vector<uint32_t>>> by_island_and_host;
  for (const uint32_t endpoint : rail)
    by_island_and_host[rails.island_of[endpoint]][ports[endpoint].host].push_back(endpoint);
  std::set<Flow> pairs;
  for (const auto& [island, by_host] : by_island_and_host) {
    for (auto host = by_host.begin(); host != by_host.end(); ++host) {
      auto next = host;
      for (size_t step = 1; step <= kNeighboursRechecked && step < by_host.size(); ++step) {
        if (++next == by_host.end()) next = by_host.begin();
        for (size_t place = 0; place < host->second.size(); ++place)
          pairs.insert({host->second[place], next->second[place % next->second.size()]});
      }
    }
  }
  return pairs;
}

std::vector<PairToProbe> plan_recheck(const Rails& rails, std::span<const PortOffer> ports,
                                      const std::vector<Flow>& failed) {
  std::set<Flow> pairs;
  std::set<uint32_t> involved;
  for (const Flow flow : failed) involved.insert(flow.from);
  for (const std::vector<uint32_t>& rail : rails.rails) {
    if (std::ranges::any_of(rail, [&](uint32_t endpoint) { return involved.contains(endpoint); }))
      pairs.merge(neighbours_within(rails, rail, ports));
  }
  std::vector<Flow> in_order(pairs.begin(), pairs.end());
  in_order.insert(in_order.end(), failed.begin(), failed.end());
  std::vector<PairToProbe> probes;
  std::set<Flow> planned;
  std::map<uint32_t, size_t> load;
  for (const auto [from, to] : in_order) {
    if (ports[from].host == ports[to].host || rails.is_cut({from, to}) ||
        std::max(load[from], load[to]) == kMostProbesOfAPort ||
        !planned.insert({std::min(from, to), std::max(from, to)}).second)
      continue;
    ++load[from];
    ++load[to];
    probes.push_back({from, to});
  }
  return probes;
}

/// Endpoints that look as if they belonged together. Only probes can tell.
struct ExpectedRail {
  /// How much it says if they do not reach each other.
  enum class Evidence {
    none,   // they are only at the same place among their hosts' ports
    name,   // their devices have one name
    subnet  // they are their hosts' only ports in one subnet
  };

  /// One for each port, however many ranks share it.
  std::vector<uint32_t> endpoints;
  Evidence evidence = Evidence::none;
  /// If their subnet is on several hosts, its first endpoint.
  std::optional<uint32_t> first_of_subnet;
};

/// Splits the ports of one link layer and subnet, of which a host may have one for each rail.
void split_by_device(std::span<const PortOffer> ports, const std::vector<uint32_t>& endpoints,
                     bool share_a_subnet, std::vector<ExpectedRail>& rails) {
  using Evidence = ExpectedRail::Evidence;
  const auto first_of_subnet = share_a_subnet ? std::optional(endpoints.front()) : std::nullopt;
  std::map<std::string, size_t> hosts_with_name;
  std::set<uint32_t> hosts;
  for (const uint32_t endpoint : endpoints) {
    ++hosts_with_name[ports[endpoint].port];
    hosts.insert(ports[endpoint].host);
  }
  if (hosts.size() == endpoints.size()) {
    rails.push_back(
        {endpoints, share_a_subnet ? Evidence::subnet : Evidence::name, first_of_subnet});
    return;
  }
  std::map<std::string, std::vector<uint32_t>> by_name;
  std::map<uint32_t, std::vector<uint32_t>> by_place;
  std::map<uint32_t, uint32_t> next_place_on_host;
  for (const uint32_t endpoint : endpoints) {
    const PortOffer& port = ports[endpoint];
    (hosts_with_name[port.port] > 1 ? by_name[port.port]
                                    : by_place[next_place_on_host[port.host]++])
        .push_back(endpoint);
  }
  for (auto& [name, alike] : by_name)
    rails.push_back({std::move(alike), Evidence::name, first_of_subnet});
  for (auto& [place, alike] : by_place)
    rails.push_back({std::move(alike), Evidence::none, first_of_subnet});
}

/// `distinct` are the endpoints to look at: one for each port.
std::vector<ExpectedRail> expect_rails(std::span<const PortOffer> ports,
                                       std::span<const uint32_t> distinct) {
  std::map<std::string, std::set<uint32_t>> hosts_in_subnet;
  for (const uint32_t endpoint : distinct)
    hosts_in_subnet[ports[endpoint].subnet].insert(ports[endpoint].host);
  std::map<std::pair<verbs::Fabric, std::string>, std::vector<uint32_t>> alike;
  for (const uint32_t endpoint : distinct) {
    const PortOffer& port = ports[endpoint];
    // In a routed fabric each port has a subnet of its own.
    alike[{port.fabric, hosts_in_subnet[port.subnet].size() > 1 ? port.subnet : ""}].push_back(
        endpoint);
  }
  std::vector<ExpectedRail> rails;
  for (const auto& [key, endpoints] : alike)
    split_by_device(ports, endpoints, !key.second.empty(), rails);
  return rails;
}

using Evidence = ExpectedRail::Evidence;

constexpr Duration kFirstProbeWait = 1s;
constexpr Duration kShortestProbeWait = 300ms;
/// Each island is tried against this many of the largest.
constexpr size_t kIslandsTried = 16;

/// An island is a set of ports that probes have joined.
class RailDiscovery {
 public:
  RailDiscovery(std::span<const PortOffer> ports, const RunProbes& run_probes,
                Duration longest_wait)
      : ports_(ports),
        run_probes_(run_probes),
        longest_wait_(longest_wait),
        islands_(ports.size()) {
    std::map<std::pair<uint32_t, std::string>, uint32_t> first_on_port;
    for (uint32_t endpoint = 0; endpoint < ports.size(); ++endpoint) {
      const auto [first, is_new] =
          first_on_port.try_emplace({ports[endpoint].host, ports[endpoint].port}, endpoint);
      if (is_new) distinct_.push_back(endpoint);
      islands_.join(first->second, endpoint);
    }
    expected_ = expect_rails(ports, distinct_);
  }

  Rails discover() {
    probe_along_expected_rails();
    probe_between_islands();
    probe_strays();
    return conclude();
  }

 private:
  struct Island {
    std::vector<uint32_t> endpoints;
    std::set<size_t> expected_rails;
    size_t next = 0;

    /// Its ports take turns, so that neither one's fault nor its limit counts for all.
    uint32_t take_port() { return endpoints[next++ % endpoints.size()]; }
  };

  void plan(uint32_t one, uint32_t other, bool ignores_routes = false) {
    if (ports_[one].host == ports_[other].host || ports_[one].fabric != ports_[other].fabric ||
        std::max(load_[one], load_[other]) == kMostProbesOfAPort ||
        !planned_pairs_.emplace(std::min(one, other), std::max(one, other)).second)
      return;
    ++load_[one];
    ++load_[other];
    planned_.push_back({one, other, ignores_routes});
  }

  void run_planned(Duration wait) {
    if (!planned_.empty()) {
      const std::vector<ProbeOutcome> outcomes =
          run_probes_(planned_, std::min(wait, longest_wait_));
      for (size_t index = 0; index < planned_.size(); ++index) {
        if (!outcomes[index].has_passed) continue;
        const auto [one, other, ignores_routes] = planned_[index];
        slowest_ = std::max(slowest_, outcomes[index].took);
        if (ignores_routes) {
          crossings_.emplace(one, other);
          crossings_.emplace(other, one);
        } else {
          islands_.join(one, other);
        }
      }
    }
    planned_.clear();
    planned_pairs_.clear();
    load_.clear();
    take_stock();
  }

  void take_stock() {
    by_number_.clear();
    homes_.assign(expected_.size(), std::nullopt);
    for (size_t rail = 0; rail < expected_.size(); ++rail) {
      std::map<uint32_t, size_t> counts;
      for (const uint32_t endpoint : expected_[rail].endpoints) {
        const uint32_t number = islands_.set_of(endpoint);
        by_number_[number].endpoints.push_back(endpoint);
        by_number_[number].expected_rails.insert(rail);
        ++counts[number];
      }
      const auto [number, count] =
          *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
      // Cables from host to host leave ports of one name in many small islands.
      const bool is_most = 2 * count > expected_[rail].endpoints.size();
      if (count > 1 && (is_most || expected_[rail].evidence == Evidence::subnet))
        homes_[rail] = number;
    }
    largest_.clear();
    for (auto& [number, island] : by_number_) largest_.push_back(&island);
    std::ranges::stable_sort(largest_, std::greater(),
                             [](const Island* island) { return island->endpoints.size(); });
  }

  Duration usual_wait() const { return std::max(kShortestProbeWait, 4 * slowest_); }

  // Two neighbours, so that one dead port does not break the ring.
  void probe_along_expected_rails() {
    for (const ExpectedRail& rail : expected_) {
      const std::vector<uint32_t>& ring = rail.endpoints;
      for (size_t place = 0; place < ring.size(); ++place) {
        for (const size_t step : {1U, 2U}) plan(ring[place], ring[(place + step) % ring.size()]);
      }
    }
    run_planned(kFirstProbeWait);
  }

  void plan_between(Island& one, Island& other, bool ignores_routes, size_t most = 3) {
    if (&one == &other) return;
    const size_t tries = std::min(most, one.endpoints.size() * other.endpoints.size());
    for (size_t tried = 0; tried < tries; ++tried) {
      if (tried > 0 && tried % std::lcm(one.endpoints.size(), other.endpoints.size()) == 0)
        other.take_port();
      const uint32_t own = one.take_port();
      const uint32_t theirs = other.take_port();
      plan(own, ports_[own].host == ports_[theirs].host ? other.take_port() : theirs,
           ignores_routes);
    }
  }

  std::span<Island* const> islands_to_try() const {
    return std::span(largest_).first(std::min(largest_.size(), kIslandsTried));
  }

  void probe_between_islands() {
    // A routed rail has a subnet for each leaf switch, and one device name throughout. A dead
    // uplink takes many of the paths between two.
    constexpr size_t kPathsTried = 16;
    std::map<std::string, std::pair<Island*, Island*>> largest_and_last;
    for (Island* island : largest_) {
      const std::string& device = ports_[island->endpoints.front()].port;
      auto& [largest, last] = largest_and_last.try_emplace(device, island, island).first->second;
      plan_between(*island, *std::exchange(last, island), false, kPathsTried);
      plan_between(*island, *largest, false);
    }
    for (Island* island : largest_) {
      for (Island* large : islands_to_try()) {
        if (large == island) break;
        plan_between(*island, *large, false);
      }
    }
    run_planned(usual_wait());
  }

  /// Whether the island lies apart from where a rail's ports should be.
  bool is_stray(uint32_t number, size_t rail) const {
    const ExpectedRail& expected = expected_[rail];
    const Island& island = by_number_.at(number);
    if (island.endpoints.size() == 1)
      return expected.first_of_subnet ||
             (expected.evidence != Evidence::none && expected.endpoints.size() > 1);
    return expected.evidence != Evidence::none && island.expected_rails.size() == 1 &&
           homes_[rail] && homes_[rail] != number;
  }

  /// A port that a stray one should have reached.
  uint32_t counterpart_of(uint32_t endpoint, size_t rail) {
    if (const auto home = homes_[rail]) {
      return *std::ranges::find_if(expected_[rail].endpoints,
                                   [&](uint32_t other) { return islands_.set_of(other) == home; });
    }
    const std::vector<uint32_t>& alike = expected_[rail].endpoints;
    if (alike.size() == 1) return expected_[rail].first_of_subnet.value_or(endpoint);
    return alike[alike[0] == endpoint ? 1 : 0];
  }

  // Before anybody is blamed, a slow path gets its time, and a wrong switch is looked for.
  void probe_strays() {
    for (const bool ignores_routes : {false, true}) {
      for (auto& [number, island] : by_number_) {
        const size_t rail = *island.expected_rails.begin();
        if (!is_stray(number, rail)) continue;
        if (ignores_routes) {
          for (Island* large : islands_to_try()) {
            if (!large->expected_rails.contains(rail)) plan_between(island, *large, true);
          }
        } else {
          const uint32_t counterpart = counterpart_of(island.endpoints.front(), rail);
          plan_between(island, by_number_.at(islands_.set_of(counterpart)), false);
        }
      }
    }
    run_planned(longest_wait_);
  }

  /// A port of another rail that it reaches in place of its own.
  std::optional<uint32_t> wrong_neighbour_of(uint32_t endpoint, size_t rail) {
    const uint32_t number = islands_.set_of(endpoint);
    if (expected_[rail].evidence == Evidence::none || homes_[rail] == number) return {};
    const Island& island = by_number_.at(number);
    for (size_t other = 0; homes_[rail] && other < expected_.size(); ++other) {
      if (homes_[other] == number && expected_[other].evidence != Evidence::none)
        return counterpart_of(endpoint, other);
    }
    if (!is_stray(number, rail)) return {};
    for (const uint32_t member : island.endpoints) {
      if (const auto found = crossings_.find(member); found != crossings_.end())
        return found->second;
    }
    return {};
  }

  Rails conclude() {
    Rails found{.probe_wait = std::min(usual_wait(), longest_wait_)};
    DisjointSets rails = islands_;
    std::set<uint32_t> unusable_islands;
    for (size_t rail = 0; rail < expected_.size(); ++rail) {
      for (const uint32_t endpoint : expected_[rail].endpoints) {
        const uint32_t number = islands_.set_of(endpoint);
        if (const auto neighbour = wrong_neighbour_of(endpoint, rail)) {
          found.miscabled.push_back({endpoint, *neighbour, counterpart_of(endpoint, rail)});
          if (is_stray(number, rail)) unusable_islands.insert(number);
        } else if (is_stray(number, rail)) {
          rails.join(endpoint, counterpart_of(endpoint, rail));
        }
      }
    }
    std::map<uint32_t, std::vector<uint32_t>> by_rail;
    for (uint32_t endpoint = 0; endpoint < ports_.size(); ++endpoint) {
      found.island_of.push_back(islands_.set_of(endpoint));
      if (!unusable_islands.contains(found.island_of.back()))
        by_rail[rails.set_of(endpoint)].push_back(endpoint);
    }
    for (auto& [number, endpoints] : by_rail) {
      if (endpoints.size() > 1) {
        found.rails.push_back(std::move(endpoints));
      } else {
        found.unpaired.push_back(endpoints.front());
      }
    }
    return found;
  }

  std::span<const PortOffer> ports_;
  const RunProbes& run_probes_;
  Duration longest_wait_;
  DisjointSets islands_;
  std::vector<uint32_t> distinct_;
  std::vector<ExpectedRail> expected_;
  Duration slowest_{};
  /// Pairs that passed only when their routes were ignored, both ways round.
  std::map<uint32_t, uint32_t> crossings_;

  // The next round of probes.
  std::vector<PairToProbe> planned_;
  std::set<std::pair<uint32_t, uint32_t>> planned_pairs_;
  std::map<uint32_t, size_t> load_;

  // The state after the last one.
  std::map<uint32_t, Island> by_number_;
  std::vector<Island*> largest_;
  /// By expected rail, the island that holds the most of it.
  std::vector<std::optional<uint32_t>> homes_;
};

/// Inside one host nothing is cabled, so each link layer is a rail.
Rails rails_inside_a_host(std::span<const PortOffer> ports) {
  Rails found{.island_of = std::vector<uint32_t>(ports.size())};
  std::map<verbs::Fabric, std::vector<uint32_t>> by_fabric;
  for (uint32_t endpoint = 0; endpoint < ports.size(); ++endpoint)
    by_fabric[ports[endpoint].fabric].push_back(endpoint);
  for (auto& [fabric, endpoints] : by_fabric) {
    if (endpoints.size() > 1) found.rails.push_back(endpoints);
    if (endpoints.size() == 1) found.unpaired.push_back(endpoints.front());
  }
  return found;
}

}  // namespace

bool Rails::is_sound() const {
  const auto is_one_island = [&](const std::vector<uint32_t>& rail) {
    return std::ranges::all_of(
        rail, [&](uint32_t endpoint) { return island_of[endpoint] == island_of[rail.front()]; });
  };
  return dead_links.empty() && std::ranges::all_of(rails, is_one_island);
}

void recheck_rails(Rails& rails, std::span<const PortOffer> ports, const std::vector<Flow>& failed,
                   const RunProbes& run_probes) {
  if (rails.probe_wait == 0ns) return;
  const std::vector<PairToProbe> probes = plan_recheck(rails, ports, failed);
  if (probes.empty()) return;
  const std::vector<ProbeOutcome> outcomes =
      run_probes(probes, std::max(rails.probe_wait, kShortestRecheck));
  std::map<uint32_t, bool> has_passed_any;
  for (size_t index = 0; index < probes.size(); ++index) {
    const auto [one, other, ignores_routes] = probes[index];
    has_passed_any[one] |= outcomes[index].has_passed;
    has_passed_any[other] |= outcomes[index].has_passed;
    if (!outcomes[index].has_passed) rails.dead_links.insert({{one, other}, {other, one}});
  }
  for (const auto& [endpoint, has_passed] : has_passed_any) {
    // No island of the discovery has such a number.
    if (!has_passed) rails.island_of[endpoint] = static_cast<uint32_t>(ports.size()) + endpoint;
  }
}

Rails discover_rails(std::span<const PortOffer> ports, const RunProbes& run_probes,
                     Duration longest_wait) {
  const bool needs_probes = std::ranges::any_of(ports, [&](const PortOffer& port) {
    return port.host != ports[0].host && !port.port.empty();
  });
  return needs_probes ? RailDiscovery(ports, run_probes, longest_wait).discover()
                      : rails_inside_a_host(ports);
}

}  // namespace rdmascope
