#include "mesh/offer_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "datapath/port_ranking.h"

namespace rdmascope::mesh {
namespace {

bool has_only_a_link_local_address(const Offer& offer) {
  return offer.port.address && offer.port.address->is_link_local();
}

/// What the members have in common. One member alone cannot tell: the root's own is on loopback.
class AddressCensus {
 public:
  explicit AddressCensus(std::span<const Member> members) {
    for (const Member& member : members) {
      const auto& control = member.control_address;
      if (control && !control->is_loopback()) ++control_families_[control->family()];
      for (const Offer& offer : member.survey.offers) {
        if (offer.subnet.empty()) continue;
        Subnet& subnet = subnets_[offer.subnet];
        if (subnet.hosts.size() < 2) subnet.hosts.insert(member.machine);
        if (is_control(member, offer)) ++subnet.control_connections;
      }
    }
  }

  auto merit_of(const Offer& offer) {
    const Subnet& subnet = subnets_[offer.subnet];
    const int family = offer.port.address ? offer.port.address->family() : AF_UNSPEC;
    return std::tuple(!has_only_a_link_local_address(offer), subnet.control_connections,
                      subnet.hosts.size() > 1, control_families_[family]);
  }
  bool is_management(const Offer& offer) { return subnets_[offer.subnet].control_connections > 0; }

 private:
  struct Subnet {
    std::set<std::string> hosts;  // two at most
    size_t control_connections = 0;
  };

  static bool is_control(const Member& member, const Offer& offer) {
    return member.control_address && offer.port.address &&
           offer.port.address->same_host(*member.control_address);
  }

  std::map<std::string, Subnet> subnets_;
  std::map<int, size_t> control_families_;
};

void keep_best_addresses(std::vector<Offer>& offers, AddressCensus& census) {
  std::vector<Offer> kept;
  for (Offer& offer : offers) {
    const auto rival = std::ranges::find(kept, offer.device(), &Offer::device);
    if (rival == kept.end()) {
      kept.push_back(std::move(offer));
    } else if (census.merit_of(offer) > census.merit_of(*rival)) {
      *rival = std::move(offer);
    }
  }
  offers = std::move(kept);
}

/// The offers without the management ports that others outdo, by their speed or their link layer.
std::vector<Offer> without_management(const std::vector<Offer>& offers, AddressCensus& census) {
  std::vector<Offer> kept = offers;
  std::erase_if(kept, [&](const Offer& offer) {
    return census.is_management(offer) && std::ranges::any_of(offers, [&](const Offer& other) {
             const auto speed = datapath::speed_of(offer.port, offer.port);
             const auto other_speed = datapath::speed_of(other.port, other.port);
             return !census.is_management(other) &&
                    (other_speed > speed ||
                     (other.port.fabric != offer.port.fabric && other_speed == speed));
           });
  });
  return kept;
}

}  // namespace

void choose_offers(std::span<Member> members, bool are_named) {
  AddressCensus census(members);
  size_t present = 0;
  size_t with_better_ports = 0;
  for (Member& member : members) {
    std::vector<Offer>& offers = member.survey.offers;
    keep_best_addresses(offers, census);
    present += offers.empty() ? 0 : 1;
    with_better_ports += without_management(offers, census).size() < offers.size() ? 1 : 0;
  }
  if (are_named) return;
  for (Member& member : members) {
    std::vector<Offer>& offers = member.survey.offers;
    // On a few hosts alone, it is rather a rail's port that has trained too slow.
    if (2 * with_better_ports > present) offers = without_management(offers, census);
    if (!std::ranges::all_of(offers, has_only_a_link_local_address))
      std::erase_if(offers, has_only_a_link_local_address);
  }
}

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

}  // namespace rdmascope::mesh
