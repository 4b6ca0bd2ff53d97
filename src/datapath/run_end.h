#pragma once

#include <functional>
#include <memory>

#include "base/side.h"
#include "control/channel.h"
#include "verbs/endpoint.h"

namespace rdmascope::datapath {

class OpenDevice;

/// A port that a peer names as its own.
struct Target {
  ibv_gid gid{};
  uint16_t lid = 0;
  /// Whether sending there soon ends unless the port answers.
  bool must_acknowledge = false;
};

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
  /// Throws if the peer, by naming this port as its own, would have packets sent where none may go.
  std::function<void(const Target&)> require_reachable;
  /// Takes the IP address of the peer's port.
  std::function<void(const host::Address&)> note_peer;
  /// Optional: the endpoint's device, if it stays open between runs.
  std::shared_ptr<OpenDevice> kept_device;

  const verbs::Endpoint& endpoint() const { return choose_endpoint(AF_INET); }
};

}  // namespace rdmascope::datapath
