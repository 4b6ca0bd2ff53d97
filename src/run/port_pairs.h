#pragma once

#include <string>
#include <vector>

#include "run/run.h"

// Every pair of ports between two hosts. The client sends `pairs {parameters}`, and the two then
// talk as for the choice of one pair. The channel is ready for a run afterwards.
namespace rdmascope {

struct PortPairs {
  /// As the parameters `device` and `peer_device` take them: "mlx5_0:1".
  struct Pair {
    std::string device;
    std::string peer_device;
  };
  struct Unpaired {
    std::string device;
    std::string reason;
  };

  /// They reach each other, and no port is in two of them. The fastest come first.
  std::vector<Pair> pairs;
  /// This host's other ports, but not those of another network namespace.
  std::vector<Unpaired> unpaired;
};

/// Among the ports that the parameters' `device` and `peer_device` allow. Throws if an end has
/// none, or the server's release cannot do this.
PortPairs list_port_pairs(control::Channel& server, const Json& parameters, const Stop& stop);

struct PortSource;
/// The part after the request, for these offers.
PortPairs pair_ports_with(control::Channel& server, const PortSource& source,
                          const Json& parameters, const Stop& stop);

/// The server's side of a request of type "pairs".
void serve_port_pairs(control::Channel& client, const Json& request, const ServerSettings& settings,
                      const Interrupt& interrupt);

}  // namespace rdmascope
