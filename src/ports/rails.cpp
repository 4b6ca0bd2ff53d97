#include "ports/rails.h"

namespace rdmascope {
namespace {

/// A silence of this long after a flow has failed is no chance, and keeps within what a failure may
/// take beyond --timeout.
constexpr Duration kShortestRecheck = 600ms;
constexpr size_t kNeighboursRechecked = 2;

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

}  // namespace rdmascope
