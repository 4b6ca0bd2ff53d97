#pragma once

#include <functional>

#include "base/side.h"
#include "control/channel.h"
#include "verbs/endpoint.h"

namespace rdmascope::datapath {

/// One end of a run, as far as joining its QPs needs to know it.
struct RunEnd {
  Side side;
  Stop& stop;
  /// One to each peer.
  std::vector<control::Channel*> channels;
  Duration timeout;
  std::optional<uint8_t> required_gid_index;
  /// The first call chooses it, with a preference for this address family.
  std::function<const verbs::Endpoint&(int family)> choose_endpoint;
  /// Throws if the peer, by naming this GID as its own, would have packets sent where none may go.
  std::function<void(const ibv_gid&)> require_reachable;

  const verbs::Endpoint& endpoint() const { return choose_endpoint(AF_INET); }
};

}  // namespace rdmascope::datapath
