#pragma once

#include "host/routes.h"
#include "ports/offer.h"

namespace rdmascope {

// Which pairs of ports might reach each other, as far as tables can say, and which is best.

struct PortCandidate {
  /// Places in the two lists of offers.
  size_t own = 0;
  size_t peer = 0;
  /// On InfiniBand, the number of a partition that both are in.
  std::optional<uint16_t> partition;
  /// Whether rdma_cm can go by the offers' IP addresses. InfiniBand otherwise goes by GID.
  bool has_addresses = true;
  /// Both ports are of one host, or the control connection runs between them on one link.
  bool is_certain = false;
  /// The server's port has the address that the user gave as PEER.
  bool is_dialled = false;
  FIELDS(own, peer, partition, has_addresses)
};

/// What the client knows beside the offers.
struct PathFacts {
  /// By kernel and network namespace; names and addresses may be cloned.
  bool is_one_host = false;
  /// Where the control connection comes from, unless the two ends see its addresses differently.
  std::optional<host::Address> control_source;
  /// The address that the user gave as PEER.
  std::optional<host::Address> control_target;
  int family = AF_INET;
  /// --pkey-index, which is a place in the client's table.
  std::optional<uint16_t> partition_index;
  std::function<host::Reach(const host::InterfaceAddress&, const host::Address&)> reach_of =
      host::reach_of;
  std::function<std::optional<host::Address>(const host::Address&)> source_toward =
      host::source_toward;
  /// Link-local addresses do not stand in for those that a job would use.
  bool wants_routable = false;
};

/// Adapters come before software, and then what one QP can carry on the slower port counts.
std::pair<bool, double> speed_of(const PortOffer& one, const PortOffer& other);

/// Whether data between two ports of one host stays off their links.
inline bool loops_back(const PortOffer& one, const PortOffer& other) {
  return one.port == other.port || one.is_software;
}

/// The pairs that are not ruled out: the fastest first, and of equals the likeliest. Two RoCE ports
/// have one for each pair of their addresses, but link-local ones only for want of others.
std::vector<PortCandidate> rank_pairs(const PortOffers& own, const PortOffers& peer,
                                      const PathFacts& facts);

/// Of the places `among`, in order, those that share no port with an earlier one that was kept.
std::vector<size_t> disjoint_pairs(std::span<const PortCandidate> ranked,
                                   std::span<const size_t> among, const PortOffers& own,
                                   const PortOffers& peer);

/// Leaves each member of a mesh one offer for each port that is to take part: the address that the
/// other hosts' ports go with. Unless `are_named`, that leaves out a management port beside faster
/// ones, and a port without a routable address beside those that have one.
void choose_offers(std::span<Survey* const> members, bool are_named);

}  // namespace rdmascope
