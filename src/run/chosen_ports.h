#pragma once

#include "datapath/port_offer.h"

namespace rdmascope {

class KeptPort;

/// What two ends have agreed on about their ports, as one of them sees it.
struct ChosenPorts {
  /// Without `own` and `fault`, each end chooses alone, as with a release that cannot agree.
  std::optional<datapath::PortOffer> own;
  std::optional<datapath::PortOffer> peer;
  std::optional<uint16_t> partition;
  /// Set if `own` is open already.
  const KeptPort* kept = nullptr;
  /// The peer's port has shown a secret over RDMA, and read one.
  bool is_proven = false;
  /// No probe passed, so the two are only the likeliest pair.
  bool is_silent = false;
  /// This end's other ports that could have been chosen.
  std::vector<std::string> others;
  std::string warning;
  /// Why there is no pair. A run that needs a port fails with it.
  std::optional<Fault> fault;
};

}  // namespace rdmascope
