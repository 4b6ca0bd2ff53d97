#pragma once

#include <span>

#include "verbs/endpoint.h"

namespace rdmascope::mesh {

/// A port that a member can bring to the mesh. Over TCP there is one, with every field empty.
struct Offer {
  std::string device;   // "rxe0:1"
  std::string address;  // empty unless TCP can be dialled there
  std::string link_layer;
  Json facts = Json::object();
};

/// This host's usable ports, among those that `options` allow and, unless it is empty, those that
/// the list `devices` names. Prefers `control`, the address from which the root is reached, and
/// its family. Throws with the reason if there is none.
std::vector<Offer> find_offers(const verbs::PortOptions& options, const std::string& devices,
                               const std::optional<host::Address>& control);

/// Throws if a name in that list matched nothing on any member that has offers.
void require_names_matched(std::span<const std::vector<Offer>* const> offers_by_member);

/// From the facts alone, which are all that travels.
Offer offer_from(const Json& facts);

}  // namespace rdmascope::mesh
