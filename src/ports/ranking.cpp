#include "ports/ranking.h"

#include <set>

#include "datapath/route.h"

namespace rdmascope {
namespace {

using host::Reach;

struct RatedPair {
  PortCandidate candidate;
  Reach reach = Reach::on_link;
  bool is_kernels_choice = false;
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
    pair.is_kernels_choice =
        by_address != Reach::none && to.address && is_at(from, facts.source_toward(*to.address));
    // Beyond a gateway, TCP may have come in by another interface than the address's.
    candidate.is_certain |=
        by_address == Reach::on_link && is_at(from, facts.control_source) && candidate.is_dialled;
    return by_address != Reach::none;
  }
  // Linux drops ARP between two ports of one host.
  candidate.has_addresses =
      by_address <= Reach::through_gateway && (!facts.is_one_host || from.port == to.port);
  if (from.fabric != verbs::Fabric::infiniband) return true;
  if (datapath::crosses_router(from.gid, to.gid))
    pair.reach = datapath::floating_lid_of(to.gid) != 0 ? Reach::through_gateway : Reach::unrouted;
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
                    to.address && to.address->family() == facts.family, pair.is_kernels_choice,
                    facts.is_one_host && is_at(to, from.address));
}

/// What the members have in common. One member alone cannot tell: the root's own is on loopback.
class AddressCensus {
 public:
  explicit AddressCensus(std::span<Survey* const> members) {
    for (const Survey* member : members) {
      const auto& control = member->control_address;
      if (control && !control->is_loopback()) ++control_families_[control->family()];
      for (const PortOffer& offer : member->offers) {
        if (offer.subnet.empty()) continue;
        Subnet& subnet = subnets_[offer.subnet];
        if (subnet.hosts.size() < 2) subnet.hosts.insert(member->machine);
        if (is_control(member, offer)) ++subnet.control_connections;
      }
    }
  }

  auto merit_of(const PortOffer& offer) {
    const Subnet& subnet = subnets_[offer.subnet];
    const int family = offer.address ? offer.address->family() : AF_UNSPEC;
    return std::tuple(!offer.is_link_local(), subnet.control_connections, offer.is_routed,
                      subnet.hosts.size() > 1, control_families_[family]);
  }
  bool is_management(const PortOffer& offer) {
    return subnets_[offer.subnet].control_connections > 0;
  }

 private:
  struct Subnet {
    std::set<std::string> hosts;  // two at most
    size_t control_connections = 0;
  };

  static bool is_control(const Survey* member, const PortOffer& offer) {
    return member->control_address && offer.address &&
           offer.address->same_host(*member->control_address);
  }

  std::map<std::string, Subnet> subnets_;
  std::map<int, size_t> control_families_;
};

void keep_best_addresses(PortOffers& offers, AddressCensus& census) {
  PortOffers kept;
  for (PortOffer& offer : offers) {
    const auto rival = std::ranges::find(kept, offer.port, &PortOffer::port);
    if (rival == kept.end()) {
      kept.push_back(std::move(offer));
    } else if (census.merit_of(offer) > census.merit_of(*rival)) {
      *rival = std::move(offer);
    }
  }
  offers = std::move(kept);
}

/// The offers without the management ports that others outdo, by their speed or their link layer.
PortOffers without_management(const PortOffers& offers, AddressCensus& census) {
  PortOffers kept = offers;
  std::erase_if(kept, [&](const PortOffer& offer) {
    return census.is_management(offer) && std::ranges::any_of(offers, [&](const PortOffer& other) {
             const auto speed = speed_of(offer, offer);
             const auto other_speed = speed_of(other, other);
             return !census.is_management(other) &&
                    (other_speed > speed || (other.fabric != offer.fabric && other_speed == speed));
           });
  });
  return kept;
}

}  // namespace

std::pair<bool, double> speed_of(const PortOffer& one, const PortOffer& other) {
  return {!one.is_software && !other.is_software,
          std::min(one.rate_of_one_qp(), other.rate_of_one_qp())};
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
  const auto has_routable = [](const PortOffers& offers, const PortOffer& one) {
    return std::ranges::any_of(offers, [&](const PortOffer& offer) {
      return offer.port == one.port && !offer.is_link_local();
    });
  };
  const bool share_an_address =
      !facts.is_one_host && std::ranges::any_of(own, [&](const PortOffer& one) {
        return !one.is_link_local() && std::ranges::any_of(peer, [&](const PortOffer& other) {
          return is_at(other, one.address);
        });
      });
  for (const RatedPair& pair : pairs) {
    const PortOffer& from = own[pair.candidate.own];
    const PortOffer& to = peer[pair.candidate.peer];
    if (facts.wants_routable && to.is_link_local() && !pair.candidate.is_dialled &&
        (share_an_address || (has_routable(own, from) && has_routable(peer, to))))
      continue;
    const bool is_first = seen.emplace(from.port, to.port).second;
    if (is_first ||
        (from.fabric == verbs::Fabric::roce && !facts.is_one_host && !to.is_link_local()))
      ranked.push_back(pair.candidate);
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

void choose_offers(std::span<Survey* const> members, bool are_named) {
  AddressCensus census(members);
  size_t present = 0;
  size_t with_better_ports = 0;
  for (Survey* member : members) {
    PortOffers& offers = member->offers;
    keep_best_addresses(offers, census);
    present += offers.empty() ? 0 : 1;
    with_better_ports += without_management(offers, census).size() < offers.size() ? 1 : 0;
  }
  if (are_named) return;
  for (Survey* member : members) {
    PortOffers& offers = member->offers;
    // On a few hosts alone, it is rather a rail's port that has trained too slow.
    if (2 * with_better_ports > present) offers = without_management(offers, census);
    const auto is_link_local = std::mem_fn(&PortOffer::is_link_local);
    if (std::ranges::all_of(offers, is_link_local)) continue;
    std::ranges::copy_if(offers, std::back_inserter(member->unaddressed), is_link_local);
    std::erase_if(offers, is_link_local);
  }
}

}  // namespace rdmascope
