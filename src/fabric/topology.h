#pragma once

#include <map>
#include <set>
#include <string>

#include "ports/offer.h"

namespace rdmascope::fabric {

/// What a --topology file says.
struct Topology {
  /// Tells Slurm's topology.conf, the output of ibnetdiscover, and lines of "HOST[/DEVICE] SWITCH"
  /// apart. Throws a usage error that names the line of `file_name`.
  static Topology parse(std::string_view text, std::string_view file_name);

  /// The switch that a port is cabled to; empty if the file does not say. A host may be listed
  /// under any of `host_names`, with or without its domain.
  std::string leaf_of(std::span<const std::string> host_names, const PortOffer& port) const;

  /// By a GUID, a host, or a host with its device.
  std::map<std::string, std::string> leaves;
  /// By switch, those that it has a cable to.
  std::map<std::string, std::set<std::string>> neighbours;
  /// By switch, where the file has one beside its GUID.
  std::map<std::string, std::string> descriptions;
};

}  // namespace rdmascope::fabric
