#pragma once

#include "hosts/agents.h"

namespace rdmascope {

/// One of a member's offers, in use: an endpoint of the mesh.
struct MemberPort {
  uint32_t member = 0;
  PortOffer offer;
  std::string name;
  agent::OpenedPort opened;
};

/// Who takes part in a mesh.
struct Membership {
  /// The members of a host share its ports out: each gets one at least, and each port is used.
  /// `are_named` says that the user chose the ports. Throws for a name that none of them has.
  explicit Membership(std::vector<Member> all, bool are_named = false);

  /// Moves the endpoints that have a fault to `unusable`, which renumbers the others.
  void set_unusable_aside();

  const Member& member_of(uint32_t endpoint) const { return members[endpoints[endpoint].member]; }
  const PortOffer& offer_of(uint32_t endpoint) const { return endpoints[endpoint].offer; }
  /// Where endpoint `from` may find the server of endpoint `to`, the management network first.
  std::vector<std::string> control_addresses(uint32_t from, uint32_t to) const;
  /// Its port's, or else the one at which the root has reached it.
  std::string address_of(uint32_t endpoint) const;
  /// Of its host and its port.
  host::Facts facts_of(uint32_t endpoint) const;
  /// The members' hosts and ports, each once, as a result file lists them.
  std::vector<host::Facts> hosts() const;

  /// The subnet or else the device that most of its ports have; failing that, its first endpoint.
  std::string name_of_rail(const std::vector<uint32_t>& rail) const;
  /// The one that most of its ports have; the faster one in a tie.
  double line_rate_of_rail(const std::vector<uint32_t>& rail) const;

  std::vector<Member> members;
  std::vector<MemberPort> endpoints;
  std::vector<MemberPort> unusable;
  std::vector<uint32_t> host_of;  // each endpoint's machine, as a number

 private:
  void share_ports_out();
  void name_endpoints();
  void number_hosts();
};

}  // namespace rdmascope
