#pragma once

#include <optional>

#include "datapath/port_exchange.h"
#include "doctor/doctor.h"

namespace rdmascope::doctor {

/// What the client has learnt of the way to its peer, stage by stage.
struct KnownPath {
  Session& session;
  const Options options;
  datapath::PortPair ports;
  std::optional<host::Address> peer_address;
  uint32_t mtu = 0;

  verbs::PathOptions agreed_options() const {
    verbs::PathOptions agreed = options.path;
    agreed.mtu = mtu;
    return agreed;
  }
  /// Gives a stage's fault its last word: the cause, where the two ends' tables show it, or else
  /// the candidates.
  Fault diagnose(Fault fault) const;
};

/// Hardware address -> name, for each interface that may answer ARP in this port's place.
Json arp_rivals_by_address(const verbs::Endpoint& endpoint);

}  // namespace rdmascope::doctor
