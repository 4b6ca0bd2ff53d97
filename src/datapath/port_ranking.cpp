#include "datapath/port_ranking.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "datapath/route.h"

namespace rdmascope::datapath {
namespace {

using host::Reach;

struct RatedPair {
  PortCandidate candidate;
  Reach reach = Reach::on_link;
};

bool is_at(const PortOffer& offer, const std::optional<host::Address>& address) {
  return address && offer.address && offer.address->same_host(*address);
}

// One of the two must be a full member. This end's full memberships come first.
std::optional<uint16_t> shared_partition(std::vector<uint16_t> own, std::span<const uint16_t> peer,
                                         std::optional<uint16_t> index) {
  if (index) own = {*index < own.size() ? own[*index] : uint16_t{0}};
  std::ranges::stable_sort(own, {}, [](uint16_t key) { return key < verbs::kFullMember; });
  for (const uint16_t key : own) {
    const uint16_t partition = verbs::partition_of(key);
    const auto fits = [&](uint16_t other) {
      return verbs::partition_of(other) == partition && (key | other) >= verbs::kFullMember;
    };
    if (partition != 0 && std::ranges::any_of(peer, fits)) return partition;
  }
  return {};
}

Reach reach_by_address(const PortOffer& from, const PortOffer& to, const PortOffers& peer,
                       const PathFacts& facts) {
  if (!from.address || !to.address || from.address->family() != to.address->family() ||
      from.address->is_link_local() != to.address->is_link_local())
    return Reach::none;
  if (facts.is_one_host) return Reach::on_link;
  // An address that both hosts have leads each of them to itself.
  if (std::ranges::any_of(peer, [&](const PortOffer& offer) { return is_at(offer, from.address); }))
    return Reach::none;
  const Reach reach = facts.reach_of({from.interface, *from.address}, *to.address);
  return reach == Reach::local ? Reach::none : reach;
}

// False if the pair is ruled out.
bool rate(RatedPair& pair, const PortOffers& own, const PortOffers& peer, const PathFacts& facts) {
  PortCandidate& candidate = pair.candidate;
  const PortOffer& from = own[candidate.own];
  const PortOffer& to = peer[candidate.peer];
  if (from.fabric != to.fabric) return false;
  candidate.is_certain = facts.is_one_host;
  candidate.is_dialled = is_at(to, facts.control_target);
  const Reach by_address = reach_by_address(from, to, peer, facts);
  if (from.fabric == verbs::Fabric::roce || from.fabric == verbs::Fabric::iwarp) {
    pair.reach = by_address;
    // Beyond a gateway, TCP may have come in by another interface than the address's.
    candidate.is_certain |=
        by_address == Reach::on_link && is_at(from, facts.control_source) && candidate.is_dialled;
    return by_address != Reach::none;
  }
  candidate.has_addresses = by_address <= Reach::through_gateway;
  if (from.fabric != verbs::Fabric::infiniband) return true;
  if (crosses_router(from.gid, to.gid))
    pair.reach = floating_lid_of(to.gid) != 0 ? Reach::through_gateway : Reach::unrouted;
  if (from.partition_keys.empty() || to.partition_keys.empty()) return true;
  candidate.partition =
      shared_partition(from.partition_keys, to.partition_keys, facts.partition_index);
  return candidate.partition.has_value();
}

auto merit_of(const RatedPair& pair, const PortOffer& from, const PortOffer& to,
              const PathFacts& facts) {
  const bool is_dialled = pair.candidate.is_dialled;
  const bool is_link_local = to.address && to.address->is_link_local();
  const bool has_same_name = from.port == to.port;
  return std::tuple(speed_of(from, to), !is_link_local || is_dialled,
                    pair.reach <= Reach::through_gateway, is_dialled,
                    is_at(from, facts.control_source), pair.reach == Reach::on_link,
                    pair.candidate.has_addresses, has_same_name,
                    to.address && to.address->family() == facts.family,
                    facts.is_one_host && is_at(to, from.address));
}

}  // namespace

std::pair<bool, double> speed_of(const PortOffer& one, const PortOffer& other) {
  return {!one.is_software && !other.is_software, std::min(one.line_rate, other.line_rate)};
}

std::vector<PortCandidate> rank_pairs(const PortOffers& own, const PortOffers& peer,
                                      const PathFacts& facts) {
  std::vector<RatedPair> pairs;
  for (size_t from = 0; from < own.size(); ++from) {
    for (size_t to = 0; to < peer.size(); ++to) {
      RatedPair pair{{from, to}};
      if (rate(pair, own, peer, facts)) pairs.push_back(pair);
    }
  }
  std::ranges::stable_sort(pairs, std::greater(), [&](const RatedPair& pair) {
    return merit_of(pair, own[pair.candidate.own], peer[pair.candidate.peer], facts);
  });
  std::vector<PortCandidate> ranked;
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [candidate, reach] : pairs) {
    if (seen.emplace(own[candidate.own].port, peer[candidate.peer].port).second)
      ranked.push_back(candidate);
  }
  return ranked;
}

std::vector<size_t> disjoint_pairs(std::span<const PortCandidate> ranked,
                                   std::span<const size_t> among, const PortOffers& own,
                                   const PortOffers& peer) {
  std::vector<size_t> kept;
  for (const size_t place : among) {
    const auto shares_a_port = [&](size_t other) {
      return own[ranked[other].own].port == own[ranked[place].own].port ||
             peer[ranked[other].peer].port == peer[ranked[place].peer].port;
    };
    if (std::ranges::none_of(kept, shares_a_port)) kept.push_back(place);
  }
  return kept;
}

}  // namespace rdmascope::datapath
