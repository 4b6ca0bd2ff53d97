#include "hosts/membership.h"

#include <fmt/ranges.h>

#include <set>

#include "ports/ranking.h"

namespace rdmascope {
namespace {

void require_names_matched(std::span<const Member> members) {
  std::optional<std::vector<std::string>> nowhere;
  for (const Member& member : members) {
    if (member.absence) continue;
    const std::vector<std::string>& here = member.survey.unmatched_names;
    if (!nowhere) nowhere = here;
    std::erase_if(*nowhere, [&](const auto& name) { return std::ranges::count(here, name) == 0; });
  }
  if (!nowhere || nowhere->empty()) return;
  throw unsupported_error(fmt::format("there is no RDMA device {}", fmt::join(*nowhere, ", ")),
                          "--device names it, and no host of the mesh has it",
                          "correct the name; rdmascope devices lists a host's");
}

// Hosts that were cloned from one image go by their addresses.
void tell_namesakes_apart(std::vector<Member>& members) {
  std::map<std::string, std::set<std::string>> machines;
  for (const Member& member : members) {
    if (!member.absence) machines[member.host].insert(member.survey.machine);
  }
  for (Member& member : members) {
    const auto& address = member.survey.control_address;
    if (machines[member.host].size() > 1 && address && !address->is_loopback())
      member.host = address->host();
  }
}

/// With how many have it. Of equally common values, the greatest.
template <typename ValueOf>
auto most_common(const std::vector<uint32_t>& endpoints, const ValueOf& value_of) {
  std::map<decltype(value_of(0)), size_t> counts;
  for (const uint32_t endpoint : endpoints) ++counts[value_of(endpoint)];
  return *std::max_element(counts.rbegin(), counts.rend(), [](const auto& one, const auto& other) {
    return one.second < other.second;
  });
}

}  // namespace

Membership::Membership(std::vector<Member> all, bool are_named) : members(std::move(all)) {
  require_names_matched(members);
  std::vector<Survey*> surveys;
  surveys.reserve(members.size());
  for (Member& member : members) surveys.push_back(&member.survey);
  choose_offers(surveys, are_named);
  tell_namesakes_apart(members);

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
    return sharers[{member.survey.machine, member.survey.offers.front().port}];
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
      endpoints.push_back({index, member.survey.offers[offer], member.host});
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
  extend_ambiguous([&](uint32_t index) { return "/" + offer_of(index).port; });
  extend_ambiguous([&](uint32_t index) {
    const Member& member = member_of(index);
    return member.rank ? fmt::format("#{}", *member.rank) : fmt::format(":{}", member.port);
  });
}

void Membership::number_hosts() {
  std::map<std::string, uint32_t> hosts;
  host_of.clear();
  for (MemberPort& endpoint : endpoints) {
    endpoint.offer.host =
        hosts.emplace(members[endpoint.member].survey.machine, hosts.size()).first->second;
    host_of.push_back(endpoint.offer.host);
  }
}

void Membership::set_unusable_aside() {
  const auto has_fault = [](const MemberPort& endpoint) {
    return endpoint.opened.fault.has_value();
  };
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
  if (const auto& own = member_of(to).survey.control_address; own && !own->is_loopback())
    add(own->host());
  add(offer_of(to).dialled_at());
  return addresses;
}

std::string Membership::address_of(uint32_t endpoint) const {
  const std::string own = offer_of(endpoint).dialled_at();
  return own.empty() ? control_addresses(endpoint, endpoint).front() : own;
}

host::Facts Membership::facts_of(uint32_t endpoint) const {
  host::Facts facts = member_of(endpoint).facts;
  facts.role = "member";
  facts.device = endpoints[endpoint].opened.facts;
  return facts;
}

std::vector<host::Facts> Membership::hosts() const {
  std::vector<host::Facts> listed;
  std::set<std::pair<uint32_t, std::string>> seen;
  for (uint32_t index = 0; index < endpoints.size(); ++index) {
    if (seen.emplace(host_of[index], offer_of(index).port).second)
      listed.push_back(facts_of(index));
  }
  return listed;
}

std::string Membership::name_of_rail(const std::vector<uint32_t>& rail) const {
  for (const auto& [name, count] :
       {most_common(rail, [&](uint32_t one) { return offer_of(one).subnet; }),
        most_common(rail, [&](uint32_t one) { return offer_of(one).port; })}) {
    if (!name.empty() && 2 * count > rail.size()) return name;
  }
  return "of " + endpoints[rail.front()].name;
}

double Membership::line_rate_of_rail(const std::vector<uint32_t>& rail) const {
  return most_common(rail, [&](uint32_t one) { return offer_of(one).line_rate; }).first;
}

}  // namespace rdmascope
