#include "mesh/port_opening.h"

#include <algorithm>
#include <map>

#include "base/fault_json.h"
#include "verbs/fabric_options.h"

namespace rdmascope::mesh {
namespace {

/// For each InfiniBand endpoint, the partition in which it meets the most others.
std::vector<Json> partitions_for_probes(const Membership& membership,
                                        std::optional<uint16_t> given_index) {
  const auto keys_of = [&](uint32_t endpoint) {
    const datapath::PortOffer& port = membership.offer_of(endpoint).port;
    std::vector<uint16_t> keys;
    if (port.fabric == verbs::Fabric::infiniband) keys = port.partition_keys;
    return keys;
  };
  std::map<uint16_t, size_t> full_members;
  for (uint32_t endpoint = 0; endpoint < membership.endpoints.size(); ++endpoint) {
    std::vector<uint16_t> keys = keys_of(endpoint);
    if (given_index) keys = {*given_index < keys.size() ? keys[*given_index] : uint16_t{0}};
    for (const uint16_t key : keys)
      full_members[verbs::partition_of(key)] += key > verbs::kFullMember ? 1 : 0;
  }
  std::vector<Json> partitions(membership.endpoints.size());
  for (uint32_t endpoint = 0; endpoint < partitions.size(); ++endpoint) {
    std::vector<uint16_t> keys = keys_of(endpoint);
    std::erase_if(keys, [](uint16_t key) { return verbs::partition_of(key) == 0; });
    const auto best = std::ranges::max_element(
        keys, {}, [&](uint16_t key) { return full_members[verbs::partition_of(key)]; });
    if (best != keys.end()) partitions[endpoint] = verbs::partition_of(*best);
  }
  return partitions;
}

void read_opened(const Json& answer, const std::vector<uint32_t>& its_endpoints, Member& member,
                 std::vector<MeshEndpoint>& endpoints) {
  if (const uint16_t port = answer.at("port"); port != 0) member.port = port;
  member.key = answer.at("key");
  member.needs_proof = answer.at("needs_proof");
  member.warnings = answer.at("warnings");
  for (size_t index = 0; index < its_endpoints.size(); ++index) {
    const Json& port = answer.at("ports").at(index);
    MeshEndpoint& endpoint = endpoints[its_endpoints[index]];
    endpoint.facts = port.value("facts", Json::object());
    if (port.contains("fault")) endpoint.fault = fault_from_wire(port["fault"]);
    if (port.contains("probe_number")) endpoint.probe_number = port["probe_number"].get<uint32_t>();
  }
}

}  // namespace

void open_ports(Membership& membership, MemberChannels& channels, const Json& point) {
  const auto path = options::from_json<verbs::PathOptions>(point);
  const Json path_parameters = options::to_json(path);
  const std::vector<Json> partitions = partitions_for_probes(membership, path.pkey_index);
  const bool has_several_hosts =
      std::ranges::any_of(membership.host_of, [](uint32_t host) { return host > 0; });
  // Over TCP an endpoint has no port to open.
  std::vector<std::vector<uint32_t>> with_ports(membership.members.size());
  for (uint32_t endpoint = 0; endpoint < membership.endpoints.size(); ++endpoint) {
    if (!membership.offer_of(endpoint).device().empty())
      with_ports[membership.endpoints[endpoint].member].push_back(endpoint);
  }
  std::map<std::string, uint32_t> members_of_host;
  for (uint32_t member = 0; member < with_ports.size(); ++member) {
    Json ports = Json::array();
    for (const uint32_t endpoint : with_ports[member]) {
      ports.push_back(
          {{"offer", membership.offer_of(endpoint).number}, {"partition", partitions[endpoint]}});
    }
    channels.tell(member, "open",
                  {{"ports", std::move(ports)},
                   {"path", path_parameters},
                   {"probes", has_several_hosts},
                   {"place", members_of_host[membership.members[member].machine]++}});
  }
  for (uint32_t member = 0; member < with_ports.size(); ++member) {
    channels.await(member, "opened", [&](const Json& answer) {
      read_opened(answer, with_ports[member], membership.members[member], membership.endpoints);
    });
  }
  membership.set_unusable_aside();
}

}  // namespace rdmascope::mesh
