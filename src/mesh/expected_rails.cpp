#include "mesh/expected_rails.h"

#include <algorithm>
#include <map>
#include <set>

namespace rdmascope::mesh {
namespace {

/// Splits the ports of one link layer and subnet, of which a host may have one for each rail.
void split_by_device(std::span<const RailPort> ports, const std::vector<uint32_t>& endpoints,
                     bool share_a_subnet, std::vector<ExpectedRail>& rails) {
  using Evidence = ExpectedRail::Evidence;
  const auto first_of_subnet = share_a_subnet ? std::optional(endpoints.front()) : std::nullopt;
  std::map<std::string, size_t> hosts_with_name;
  std::set<uint32_t> hosts;
  for (const uint32_t endpoint : endpoints) {
    ++hosts_with_name[ports[endpoint].device];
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
    const RailPort& port = ports[endpoint];
    (hosts_with_name[port.device] > 1 ? by_name[port.device]
                                      : by_place[next_place_on_host[port.host]++])
        .push_back(endpoint);
  }
  for (auto& [name, alike] : by_name)
    rails.push_back({std::move(alike), Evidence::name, first_of_subnet});
  for (auto& [place, alike] : by_place)
    rails.push_back({std::move(alike), Evidence::none, first_of_subnet});
}

}  // namespace

std::vector<ExpectedRail> expect_rails(std::span<const RailPort> ports,
                                       std::span<const uint32_t> distinct) {
  std::map<std::string, std::set<uint32_t>> hosts_in_subnet;
  for (const uint32_t endpoint : distinct)
    hosts_in_subnet[ports[endpoint].subnet].insert(ports[endpoint].host);
  std::map<std::pair<verbs::Fabric, std::string>, std::vector<uint32_t>> alike;
  for (const uint32_t endpoint : distinct) {
    const RailPort& port = ports[endpoint];
    // In a routed fabric each port has a subnet of its own.
    alike[{port.fabric, hosts_in_subnet[port.subnet].size() > 1 ? port.subnet : ""}].push_back(
        endpoint);
  }
  std::vector<ExpectedRail> rails;
  for (const auto& [key, endpoints] : alike)
    split_by_device(ports, endpoints, !key.second.empty(), rails);
  return rails;
}

}  // namespace rdmascope::mesh
