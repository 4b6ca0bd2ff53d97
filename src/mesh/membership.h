#pragma once

#include <memory>

#include "control/handshake.h"
#include "mesh/offer.h"

namespace rdmascope::mesh {

/// How the root connects to its members, and which of their ports it asks for.
struct RootSettings {
  control::Token token;
  Duration timeout{};
  std::string devices;
  bool needs_device = true;
};

/// A rank, or a server of the host file, as the root knows it.
struct Member {
  std::optional<uint32_t> rank;
  std::string host;   // as the host file has it, or else as it calls itself
  uint16_t port = 0;  // where it serves flows
  std::unique_ptr<control::Channel> channel;
  Json facts;
  std::string machine;  // the same for the members of one host
  std::vector<Offer> offers;
  /// Why it takes no part, or no longer.
  std::optional<Fault> absence;

  /// "rank 3 on node7", "node7:7480"
  std::string title() const;
  /// These two throw if its channel is broken, or its answer, an "offer", is malformed.
  void ask_for_offers(const RootSettings& settings) const;
  void read_offers(const Json& answer);
};

/// One of a member's offers, in use.
struct MeshEndpoint {
  uint32_t member = 0;
  uint32_t offer = 0;
  std::string name;
};

/// Who takes part.
struct Membership {
  /// The members of a host share its ports out: each gets one at least, and each port is used.
  explicit Membership(std::vector<Member> all);

  const Member& member_of(uint32_t endpoint) const { return members[endpoints[endpoint].member]; }
  const Offer& offer_of(uint32_t endpoint) const {
    return member_of(endpoint).offers[endpoints[endpoint].offer];
  }
  /// The address at which endpoint `from` finds endpoint `to`.
  std::string address(uint32_t from, uint32_t to) const;
  /// The members' hosts and ports, each once, as a result file lists them.
  Json hosts() const;

  std::vector<Member> members;
  std::vector<MeshEndpoint> endpoints;
  std::vector<uint32_t> host_of;  // each endpoint's machine, as a number
};

}  // namespace rdmascope::mesh
