#include "mesh/membership.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/fault_json.h"

namespace rdmascope::mesh {
namespace {

/// A host's name alone, with the device and then the rank or port where those are needed.
void name_endpoints(Membership& membership) {
  const auto extend_ambiguous = [&](auto suffix) {
    std::map<std::string, std::set<std::string>> suffixes;
    for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
      suffixes[membership.endpoints[index].name].insert(suffix(index));
    }
    for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
      std::string& name = membership.endpoints[index].name;
      if (suffixes[name].size() > 1) name += suffix(index);
    }
  };
  extend_ambiguous([&](uint32_t index) { return "/" + membership.offer_of(index).device; });
  extend_ambiguous([&](uint32_t index) {
    const Member& member = membership.member_of(index);
    return member.rank ? fmt::format("#{}", *member.rank) : fmt::format(":{}", member.port);
  });
}

}  // namespace

std::string Member::title() const {
  if (!rank) return host::HostAndPort{host, port}.text();
  return fmt::format("rank {}{}{}", *rank, host.empty() ? "" : " on ", host);
}

void Member::ask_for_offers(const RootSettings& settings) const {
  channel->send("mesh", {{"devices", settings.devices}, {"needs_device", settings.needs_device}});
}

void Member::read_offers(const Json& answer) {
  facts = answer.at("host");
  const std::string name = facts.at("name");
  machine = name + answer.at("boot_id").get<std::string>();
  if (host.empty()) host = name;
  for (const Json& offer : answer.at("offers")) offers.push_back(offer_from(offer));
  if (offers.empty()) absence = fault_from_wire(answer.at("fault"));
}

Membership::Membership(std::vector<Member> all) : members(std::move(all)) {
  struct Sharers {
    uint32_t count = 0;
    uint32_t next = 0;
  };
  std::vector<const std::vector<Offer>*> offered;
  for (const Member& member : members) offered.push_back(&member.offers);
  require_names_matched(offered);
  // Members that were each given a port of their own have nothing to share.
  std::map<std::pair<std::string, std::string>, Sharers> sharers;
  std::map<std::string, uint32_t> hosts;
  const auto sharers_of = [&](const Member& member) -> Sharers& {
    return sharers[{member.machine, member.offers.front().device}];
  };
  for (const Member& member : members) {
    if (!member.absence) ++sharers_of(member).count;
  }
  for (uint32_t index = 0; index < members.size(); ++index) {
    const Member& member = members[index];
    if (member.absence) continue;
    Sharers& group = sharers_of(member);
    const auto ports = static_cast<uint32_t>(member.offers.size());
    for (uint32_t offer = group.next++ % ports; offer < ports; offer += group.count) {
      endpoints.push_back({index, offer, member.host});
      host_of.push_back(hosts.emplace(member.machine, hosts.size()).first->second);
    }
  }
  name_endpoints(*this);
}

std::string Membership::address(uint32_t from, uint32_t to) const {
  if (!offer_of(to).address.empty()) return offer_of(to).address;
  auto address = member_of(to).channel->peer_address();
  // A member on the root's own host is where its client finds the root.
  if (address && address->is_loopback() && host_of[from] != host_of[to]) {
    address = member_of(from).channel->local_address();
  }
  return address ? address->host() : "127.0.0.1";
}

Json Membership::hosts() const {
  Json listed = Json::array();
  std::set<std::pair<uint32_t, std::string>> seen;
  for (uint32_t index = 0; index < endpoints.size(); ++index) {
    if (!seen.emplace(host_of[index], offer_of(index).device).second) continue;
    Json& entry = listed.emplace_back(Json{{"role", "member"}});
    entry.update(member_of(index).facts);
    entry["device"] = offer_of(index).facts;
  }
  return listed;
}

}  // namespace rdmascope::mesh
