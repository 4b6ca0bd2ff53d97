#include "fabric/map.h"

#include <arpa/inet.h>

#include "result/result.h"

namespace rdmascope::fabric {
namespace {

/// The other address of a /30, or with `is_31` of a /31. Likewise in IPv6.
std::string other_end_of(const std::string& text, bool is_31) {
  const bool is_ipv6 = text.find(':') != text.npos;
  std::array<uint8_t, sizeof(in6_addr)> bytes{};
  std::array<char, INET6_ADDRSTRLEN> other{};
  inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data());
  uint8_t& last = bytes[(is_ipv6 ? sizeof(in6_addr) : sizeof(in_addr)) - 1];
  if (!is_31 && last % 4 != 1 && last % 4 != 2) return "";
  last ^= is_31 ? 1 : 3;
  return inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, bytes.data(), other.data(), other.size());
}

}  // namespace

Map::Map(std::vector<uint32_t> rail_of) : rail_of_(std::move(rail_of)) { settle(); }

void Map::place(uint32_t endpoint, const std::string& leaf, const Topology& topology) {
  settled_until_ = 0;
  auto& [names, above] = placed_[endpoint];
  const auto description = topology.descriptions.find(leaf);
  if (description != topology.descriptions.end() && !description->second.empty())
    names.push_back(description->second);
  names.push_back(leaf);
  const auto neighbours = topology.neighbours.find(leaf);
  above = neighbours == topology.neighbours.end() ? std::set{std::string()} : neighbours->second;
}

uint32_t Map::number_of(uint32_t rail, const std::string& address, size_t tier) {
  if (address.empty()) return kUnknown;
  const auto [known, is_new] =
      numbers_.try_emplace({rail, address}, rail_of_.size() + addresses_.size());
  if (!is_new) return known->second;
  addresses_.push_back({address, tier});
  settled_until_ = 0;
  // Two links may have neighbouring /31s, so that is tried last and overrules.
  for (const bool is_31 : {false, true}) {
    const auto peer = numbers_.find({rail, other_end_of(address, is_31)});
    if (peer == numbers_.end()) continue;
    Address& other = addresses_[peer->second - rail_of_.size()];
    if (other.tier == tier || (!is_31 && other.peer != kUnknown)) continue;
    if (other.peer != kUnknown) addresses_[other.peer - rail_of_.size()].peer = kUnknown;
    if (const uint32_t wrong = addresses_.back().peer; wrong != kUnknown)
      addresses_[wrong - rail_of_.size()].peer = kUnknown;
    other.peer = known->second;
    addresses_.back().peer = peer->second;
  }
  return known->second;
}

void Map::add_trace(Flow flow, uint32_t label, const Hops& hops) {
  const auto [known, is_new] =
      trace_numbers_.try_emplace(hash_of(hash_of(flow.from, flow.to), label), traces_.size());
  if (is_new) traces_.push_back({flow, hops.size()});
  auto& routers = traces_[known->second].all;
  if (is_new) routers.fill(kUnknown);
  const Distance shown = hops.size() < 2   ? Distance::in_leaf
                         : hops.size() < 4 ? Distance::in_pod
                                           : Distance::between_pods;
  if (distance(flow) != shown) settled_until_ = 0;
  for (size_t hop = 0; hop < hops.size(); ++hop) {
    const size_t tier = std::min(hop, hops.size() - 1 - hop);
    routers[hop] = std::min(routers[hop], number_of(rail_of_[flow.from], hops[hop], tier));
  }
}

const Map::Trace* Map::find_trace(Flow flow, uint32_t label) const {
  const auto found = trace_numbers_.find(hash_of(hash_of(flow.from, flow.to), label));
  return found == trace_numbers_.end() ? nullptr : &traces_[found->second];
}

bool Map::has_gap(Flow flow, uint32_t label) const {
  const Trace* trace = find_trace(flow, label);
  return trace != nullptr && trace->length > 1 &&
         std::ranges::count(trace->routers().subspan(1), kUnknown) > 0;
}

void Map::join_leaves(DisjointSets& switches) {
  std::set<uint32_t> traced_rails;
  std::set<uint32_t> answering_rails;
  for (const Trace& trace : traces_) {
    const std::span routers = trace.routers();
    const auto [from, to] = trace.flow;
    if (!routers.empty()) traced_rails.insert(rail_of_[from]);
    if (routers.size() > 1) routed_rails_.insert(rail_of_[from]);
    if (routers.size() > 1 && routers.back() != kUnknown) {
      switches.join(to, routers.back());
      answering_rails.insert(rail_of_[from]);
    }
    // Without a router between them they may still be on two bridges.
    if (routers.size() <= 1 && !placed_.contains(from) && !placed_.contains(to))
      switches.join(from, to);
  }
  // Leaves that answer no trace are found only where likely neighbours are such.
  std::map<uint32_t, size_t> sizes;
  for (uint32_t number = 0; number < rail_of_.size(); ++number) ++sizes[switches.set_of(number)];
  std::map<uint32_t, ptrdiff_t> lead_of_the_found;
  for (uint32_t endpoint = 0; endpoint < rail_of_.size(); ++endpoint)
    lead_of_the_found[rail_of_[endpoint]] += sizes[switches.set_of(endpoint)] > 1 ||
                                                     placed_.contains(endpoint) ||
                                                     answering_rails.contains(rail_of_[endpoint])
                                                 ? 1
                                                 : -9;
  for (const auto& [rail, lead] : lead_of_the_found) {
    if (lead >= 0) continue;
    traced_rails.erase(rail);
    routed_rails_.erase(rail);
  }
  std::map<std::pair<uint32_t, std::string>, uint32_t> first_on_leaf;
  for (uint32_t endpoint = 0; endpoint < rail_of_.size(); ++endpoint) {
    const auto place = placed_.find(endpoint);
    if (place == placed_.end() && traced_rails.contains(rail_of_[endpoint])) continue;
    const std::string leaf = place == placed_.end() ? "" : place->second.first.back();
    switches.join(endpoint,
                  first_on_leaf.try_emplace({rail_of_[endpoint], leaf}, endpoint).first->second);
  }
}

// A link has one far end, so all the addresses that come before its own are one switch's.
void Map::join_switches_before(size_t hops_from_end, DisjointSets& switches) {
  std::vector<uint32_t> before(switch_of_.size(), kUnknown);
  for (const Trace& trace : traces_) {
    const std::span routers = trace.routers();
    if (routers.size() < hops_from_end + 3) continue;
    const uint32_t link = routers[routers.size() - 1 - hops_from_end];
    const uint32_t earlier = routers[routers.size() - 2 - hops_from_end];
    if (link == kUnknown || earlier == kUnknown || address(earlier).tier == 0 ||
        !switches_[switch_of_[link]].answers_by_link)
      continue;
    if (before[link] == kUnknown) before[link] = earlier;
    switches.join(earlier, before[link]);
    const uint32_t peer = address(link).peer;
    if (peer != kUnknown && address(peer).tier == address(earlier).tier)
      switches.join(earlier, peer);
  }
}

void Map::take_stock(DisjointSets& switches) {
  switch_of_.resize(rail_of_.size() + addresses_.size());
  switches_.assign(switch_of_.size(), {});
  for (uint32_t number = 0; number < switch_of_.size(); ++number) {
    Switch& own = switches_[switch_of_[number] = switches.set_of(number)];
    number < rail_of_.size() ? void(++own.ports) : own.addresses.push_back(number);
    own.is_whole = own.ports > 0 || own.addresses.size() > 1;
  }
  std::vector<uint32_t> entered_from(switch_of_.size(), kUnknown);
  std::vector<bool> descends(switch_of_.size());
  const Trace* last = nullptr;
  for (const Trace& trace : traces_) {
    const std::span routers = trace.routers();
    const bool has_same_ends =
        last != nullptr && last->flow == trace.flow && last->length == trace.length;
    for (size_t hop = 1; hop < routers.size(); ++hop) {
      if (routers[hop] == kUnknown) continue;
      const uint32_t own = switch_of_[routers[hop]];
      const uint32_t earlier = hop == 1 ? trace.flow.from : routers[hop - 1];
      if (earlier != kUnknown && switches_[switch_of_[earlier]].is_whole) {
        const uint32_t first = std::exchange(entered_from[own], switch_of_[earlier]);
        switches_[own].is_whole |= first != kUnknown && first != switch_of_[earlier];
      }
      if (2 * hop >= routers.size()) descends[own] = true;
      // One that answers from the link of its way back gives a host the same address each time.
      const uint32_t other = has_same_ends ? last->all[hop] : kUnknown;
      switches_[own].answers_by_link |=
          other != kUnknown && other != routers[hop] && switch_of_[other] == own;
    }
    last = &trace;
  }
  for (uint32_t number = 0; number < switches_.size(); ++number)
    switches_[number].answers_by_link |=
        !descends[number] && switches_[number].addresses.size() > 1;
  find_links_below_cores();
}

// Its own address would show on the way up too, and that of its way back would go by who asks.
void Map::find_links_below_cores() {
  constexpr size_t kConvincing = 12;
  std::unordered_map<uint64_t, const Trace*> by_core_and_leaf;
  std::vector<bool> ascends(switch_of_.size());
  std::array<size_t, 2> alike_and_not{};
  for (const Trace& trace : traces_) {
    if (trace.length > 2 && trace.all[1] != kUnknown) ascends[trace.all[1]] = true;
    if (trace.length != 5 || std::max(trace.all[2], trace.all[3]) == kUnknown) continue;
    const Trace*& other = by_core_and_leaf[hash_of(trace.all[2], leaf_of(trace.flow.to))];
    if (other != nullptr && other->flow.from != trace.flow.from)
      ++alike_and_not[other->all[3] == trace.all[3] ? 0 : 1];
    other = &trace;
  }
  if (alike_and_not[0] < kConvincing || alike_and_not[1] > 0) return;
  size_t known_from_below = 0;
  for (const auto& [key, trace] : by_core_and_leaf)
    known_from_below += ascends[trace->all[3]] ? 1 : 0;
  if (known_from_below > 0) return;
  for (const auto& [key, trace] : by_core_and_leaf)
    switches_[switch_of_[trace->all[3]]].answers_by_link = true;
}

void Map::find_pods() {
  DisjointSets pods(switch_of_.size());
  std::map<std::pair<uint32_t, std::string>, uint32_t> first_below;
  for (const auto& [endpoint, place] : placed_) {
    if (is_routed(endpoint)) continue;
    for (const std::string& above : place.second)
      pods.join(endpoint,
                first_below.try_emplace({rail_of_[endpoint], above}, endpoint).first->second);
  }
  gateways_.clear();
  for (const Trace& trace : traces_) {
    const std::span routers = trace.routers();
    if (routers.size() <= 3 && is_routed(trace.flow.from))
      pods.join(trace.flow.from, trace.flow.to);
    if (routers.size() == 5) {
      if (routers[1] != kUnknown) pods.join(trace.flow.from, switch_of_[routers[1]]);
      if (routers[3] != kUnknown) pods.join(trace.flow.to, switch_of_[routers[3]]);
    }
    if (!routers.empty() && routers[0] != kUnknown)
      gateways_[leaf_of(trace.flow.from)].insert(routers[0]);
  }
  leaves_.assign(rail_of_.size() + 1, 0);
  for (uint32_t endpoint = 0; endpoint < rail_of_.size(); ++endpoint) {
    pods.join(endpoint, leaf_of(endpoint));
    leaves_[rail_of_[endpoint]] += leaf_of(endpoint) == endpoint ? 1 : 0;
  }
  pod_of_.clear();
  leaves_in_pod_.assign(rail_of_.size(), 0);
  for (uint32_t endpoint = 0; endpoint < rail_of_.size(); ++endpoint)
    leaves_in_pod_[pod_of_.emplace_back(pods.set_of(endpoint))] +=
        leaf_of(endpoint) == endpoint ? 1 : 0;
}

void Map::settle() {
  if (traces_.size() < settled_until_) return;
  settled_until_ = traces_.size() + traces_.size() / 4;
  DisjointSets switches(rail_of_.size() + addresses_.size());
  join_leaves(switches);
  take_stock(switches);
  size_t longest = 0;
  for (const Trace& trace : traces_) longest = std::max(longest, trace.length);
  for (size_t hops_from_end = 0; hops_from_end + 3 <= longest; ++hops_from_end) {
    join_switches_before(hops_from_end, switches);
    take_stock(switches);
  }
  spines_answer_by_link_ = std::ranges::any_of(
      switches_, [](const Switch& one) { return one.ports == 0 && one.answers_by_link; });
  find_pods();
}

Distance Map::distance(Flow flow) const {
  if (leaf_of(flow.from) == leaf_of(flow.to)) return Distance::in_leaf;
  return pod_of(flow.from) == pod_of(flow.to) ? Distance::in_pod : Distance::between_pods;
}

std::vector<Link> Map::links_of(Flow flow, uint32_t label) const {
  const Trace* found = find_trace(flow, label);
  if (found == nullptr || found->length < 2) return {};
  const std::span routers = found->routers();
  const size_t last = routers.size() - 1;
  const auto switch_at = [&](size_t hop) {
    if (hop == 0 || hop == last) return leaf_of(hop == 0 ? flow.from : flow.to);
    return routers[hop] == kUnknown ? kUnknown : switch_of_[routers[hop]];
  };
  uint64_t looks = hash_of(switch_at(0), switch_at(last));
  size_t answered = 0;
  for (size_t hop = 1; hop <= last; ++hop) {
    looks = hash_of(looks, routers[hop]);
    if (routers[hop] != kUnknown) answered = hop;
  }
  const bool is_complete = std::ranges::count(routers.subspan(1), kUnknown) == 0;
  std::vector<Link> links;
  links.reserve(last);
  for (size_t hop = 1; hop <= last; ++hop) {
    Link link{.is_up = 2 * hop <= last, .from = switch_at(hop - 1), .to = switch_at(hop)};
    const uint32_t end = link.is_up ? flow.from : flow.to;
    link.zone = hop == 1 || hop == last ? leaf_of(end) : pod_of(end);
    // A core has one link to each pod, so the pod can stand for its switch.
    const bool meets_a_core = last == 4 && link.zone >= kPod;
    const uint32_t from = meets_a_core && link.is_up ? link.zone : link.from;
    const uint32_t to =
        meets_a_core && !link.is_up && (link.to != kUnknown || !spines_answer_by_link_) ? link.zone
                                                                                        : link.to;
    const auto is_sure = [&](uint32_t one) { return one == link.zone || is_whole(one); };
    const bool has_address = link.to != kUnknown && switches_[link.to].answers_by_link;
    if (has_address) link.address = routers[hop];
    link.is_known = has_address ? link.address != kUnknown : is_sure(from) && to != kUnknown;
    link.is_seen = link.is_known || is_complete;
    link.id = !link.is_known ? hash_of(looks, hop) : has_address ? link.address : hash_of(from, to);
    if (is_sure(from) && is_sure(to)) link.cable = hash_of(std::min(from, to), std::max(from, to));
    link.is_dead_end = hop == answered + 1 && !switches_[switch_at(last)].addresses.empty();
    links.push_back(link);
  }
  return links;
}

Hops Map::hops_of(Flow flow, uint32_t label) const {
  Hops hops;
  if (const Trace* found = find_trace(flow, label)) {
    for (const uint32_t router : found->routers())
      hops.push_back(router == kUnknown ? "" : address(router).text);
  }
  return hops;
}

std::vector<std::string> Map::topology_names_of(uint32_t leaf) const {
  const auto place = placed_.find(leaf);
  return place == placed_.end() ? std::vector<std::string>() : place->second.first;
}

std::vector<std::string> Map::names_of(uint32_t number) const {
  if (number == kUnknown) return {};
  std::vector<std::string> names = topology_names_of(number);
  if (const auto gateways = gateways_.find(number); gateways != gateways_.end()) {
    for (const uint32_t gateway : gateways->second) names.push_back(address(gateway).text);
  }
  for (const uint32_t own : switches_[number].addresses) result::add_once(names, address(own).text);
  return names;
}

std::vector<std::string> Map::names_of(const Link& link) const {
  std::vector<std::string> names;
  for (const uint32_t end : {link.from, link.to}) {
    if (end == kUnknown) continue;
    std::ranges::copy(topology_names_of(end), std::back_inserter(names));
    // The one address of a switch that is not whole is that of the link before it.
    const bool is_own = !switches_[end].answers_by_link && switches_[end].addresses.size() == 1 &&
                        (end == link.to || is_whole(end));
    if (is_own) names.push_back(address(switches_[end].addresses[0]).text);
  }
  if (link.address == kUnknown) return names;
  names.push_back(address(link.address).text);
  if (const uint32_t peer = address(link.address).peer;
      peer != kUnknown &&
      (link.from == kUnknown || !is_whole(link.from) || switch_of_[peer] == link.from))
    names.push_back(address(peer).text);
  return names;
}

}  // namespace rdmascope::fabric
