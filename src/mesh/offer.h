#pragma once

#include "datapath/port_offer.h"

namespace rdmascope::mesh {

/// One address of a port that a member can bring to the mesh. Over TCP there is one, without a
/// name.
struct Offer {
  datapath::PortOffer port;
  /// Empty on InfiniBand, and for a link-local address: there an address says nothing of the rail.
  std::string subnet;
  /// Its place among its member's offers, by which the root's orders name it.
  uint32_t number = 0;

  /// "rxe0:1"
  const std::string& device() const { return port.port; }
  /// Empty unless TCP can be dialled there.
  std::string address() const {
    return port.address && !port.address->is_link_local() ? port.address->host() : "";
  }
};

struct DownPort {
  std::string device;
  std::string subnet;
};

/// A member's ports.
struct Survey {
  std::vector<Offer> offers;
  std::vector<DownPort> down;
  /// The names in the mesh's --device that this host lacks. Hosts may differ, so the root judges.
  std::vector<std::string> unmatched_names;

  Json to_wire() const;
  /// Throws if it is malformed.
  static Survey from_wire(const Json& sent);
};

/// This host's ports, among those that `options` allow and, unless it is empty, those that the list
/// `devices` names. It opens none. `control` is the address from which the root is reached. Throws
/// with the reason if none is usable.
Survey survey_offers(const verbs::PortOptions& options, const std::string& devices,
                     const std::optional<host::Address>& control);

Json port_to_wire(const datapath::PortOffer& port);
datapath::PortOffer port_from_wire(const Json& sent);

}  // namespace rdmascope::mesh
