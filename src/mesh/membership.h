#pragma once

#include "mesh/member.h"

namespace rdmascope::mesh {

/// One of a member's offers, in use.
struct MeshEndpoint {
  uint32_t member = 0;
  /// A place in that member's offers, as they are once chosen.
  uint32_t offer = 0;
  std::string name;
  /// These three are known once its member has opened it.
  Json facts = Json::object();
  std::optional<uint32_t> probe_number;
  std::optional<Fault> fault;
};

/// Who takes part.
struct Membership {
  /// The members of a host share its ports out: each gets one at least, and each port is used.
  /// `are_named` says that the user chose the ports.
  explicit Membership(std::vector<Member> all, bool are_named = false);

  /// Moves the endpoints that have a fault to `unusable`, which renumbers the others.
  void set_unusable_aside();

  const Member& member_of(uint32_t endpoint) const { return members[endpoints[endpoint].member]; }
  const Offer& offer_of(uint32_t endpoint) const {
    return member_of(endpoint).survey.offers[endpoints[endpoint].offer];
  }
  /// Where endpoint `from` may find the server of endpoint `to`, the management network first.
  std::vector<std::string> control_addresses(uint32_t from, uint32_t to) const;
  /// Its port's, or else the one at which the root has reached it.
  std::string address_of(uint32_t endpoint) const;
  /// The members' hosts and ports, each once, as a result file lists them.
  Json hosts() const;

  std::vector<Member> members;
  std::vector<MeshEndpoint> endpoints;
  std::vector<MeshEndpoint> unusable;
  std::vector<uint32_t> host_of;  // each endpoint's machine, as a number

 private:
  void share_ports_out();
  void name_endpoints();
  void number_hosts();
};

}  // namespace rdmascope::mesh
