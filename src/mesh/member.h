#pragma once

#include <memory>

#include "control/handshake.h"
#include "mesh/offer.h"

namespace rdmascope::mesh {

/// How the root connects to its members, and which of their ports it asks for.
struct RootSettings {
  control::Token token;
  Duration timeout{};
  /// The longest wait for the next rank.
  Duration start_timeout{};
  std::string devices;
  bool needs_device = true;
};

/// A rank, or a server of the host list, as the root knows it.
struct Member {
  std::optional<uint32_t> rank;
  std::string host;          // as the host list has it, or else as it calls itself
  uint16_t port = 0;         // where it serves flows
  uint64_t key = 0;          // what the clients of those flows ask for
  bool needs_proof = false;  // whether they must show the token
  std::unique_ptr<control::Channel> channel;
  Json facts;
  std::string machine;  // the same for the members of one host
  /// Its end of the connection to the root, as it sees that itself.
  std::optional<host::Address> control_address;
  Survey survey;
  /// About the CPUs that it was given.
  std::vector<std::string> warnings;
  /// Why it takes no part, or no longer.
  std::optional<Fault> absence;

  /// "rank 3 on node7", "node7:7480"
  std::string title() const;
  /// These two throw if its channel is broken, or its answer, an "offer", is malformed.
  void ask_for_offers(const RootSettings& settings) const;
  void read_offers(const Json& answer);
};

}  // namespace rdmascope::mesh
