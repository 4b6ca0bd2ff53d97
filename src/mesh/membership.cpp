#include "mesh/membership.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "mesh/offer_choice.h"

namespace rdmascope::mesh {

Membership::Membership(std::vector<Member> all, bool are_named) : members(std::move(all)) {
  require_names_matched(members);
  choose_offers(members, are_named);
  share_ports_out();
  name_endpoints();
  number_hosts();
}

void Membership::share_ports_out() {
  struct Sharers {
    uint32_t count = 0;
    uint32_t next = 0;
  };
  // Members that were each given a port of their own have nothing to share.
  std::map<std::pair<std::string, std::string>, Sharers> sharers;
  const auto sharers_of = [&](const Member& member) -> Sharers& {
    return sharers[{member.machine, member.survey.offers.front().device()}];
  };
  for (const Member& member : members) {
    if (!member.absence) ++sharers_of(member).count;
  }
  for (uint32_t index = 0; index < members.size(); ++index) {
    const Member& member = members[index];
    if (member.absence) continue;
    Sharers& group = sharers_of(member);
    const auto ports = static_cast<uint32_t>(member.survey.offers.size());
    for (uint32_t offer = group.next++ % ports; offer < ports; offer += group.count)
      endpoints.push_back({index, offer, member.host});
  }
}

// A host's name alone, with the device and then the rank or port where those are needed.
void Membership::name_endpoints() {
  const auto extend_ambiguous = [&](auto suffix) {
    std::map<std::string, std::set<std::string>> suffixes;
    for (uint32_t index = 0; index < endpoints.size(); ++index)
      suffixes[endpoints[index].name].insert(suffix(index));
    for (uint32_t index = 0; index < endpoints.size(); ++index) {
      std::string& name = endpoints[index].name;
      if (suffixes[name].size() > 1) name += suffix(index);
    }
  };
  extend_ambiguous([&](uint32_t index) { return "/" + offer_of(index).device(); });
  extend_ambiguous([&](uint32_t index) {
    const Member& member = member_of(index);
    return member.rank ? fmt::format("#{}", *member.rank) : fmt::format(":{}", member.port);
  });
}

void Membership::number_hosts() {
  std::map<std::string, uint32_t> hosts;
  host_of.clear();
  for (const MeshEndpoint& endpoint : endpoints)
    host_of.push_back(hosts.emplace(members[endpoint.member].machine, hosts.size()).first->second);
}

void Membership::set_unusable_aside() {
  const auto has_fault = [](const MeshEndpoint& endpoint) { return endpoint.fault.has_value(); };
  std::ranges::copy_if(endpoints, std::back_inserter(unusable), has_fault);
  std::erase_if(endpoints, has_fault);
  number_hosts();
}

std::vector<std::string> Membership::control_addresses(uint32_t from, uint32_t to) const {
  std::vector<std::string> addresses;
  const auto add = [&](const std::string& address) {
    if (!address.empty() && std::ranges::count(addresses, address) == 0)
      addresses.push_back(address);
  };
  const auto& channel = member_of(to).channel;
  auto seen = channel ? channel->peer_address() : std::nullopt;
  // A member on the root's own host is where its client finds the root.
  if (seen && seen->is_loopback() && host_of[from] != host_of[to])
    seen = member_of(from).channel->local_address();
  add(seen ? seen->host() : "127.0.0.1");
  // Where an address is translated on the way to the root, or --allow-mesh lists only the rails.
  if (const auto& own = member_of(to).control_address; own && !own->is_loopback()) add(own->host());
  add(offer_of(to).address());
  return addresses;
}

std::string Membership::address_of(uint32_t endpoint) const {
  const std::string own = offer_of(endpoint).address();
  return own.empty() ? control_addresses(endpoint, endpoint).front() : own;
}

Json Membership::hosts() const {
  Json listed = Json::array();
  std::set<std::pair<uint32_t, std::string>> seen;
  for (uint32_t index = 0; index < endpoints.size(); ++index) {
    if (!seen.emplace(host_of[index], offer_of(index).device()).second) continue;
    Json& entry = listed.emplace_back(Json{{"role", "member"}});
    entry.update(member_of(index).facts);
    entry["device"] = endpoints[index].facts;
  }
  return listed;
}

}  // namespace rdmascope::mesh
