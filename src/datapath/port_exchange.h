#pragma once

#include "cm/acceptor.h"
#include "cm/link.h"
#include "datapath/route.h"
#include "datapath/run_end.h"

// What two ends tell each other before they join QPs, in every benchmark.
namespace rdmascope::datapath {

/// This end's port and a peer's, each as describe_port() gave it.
struct PortPair {
  Json own;
  Json remote;

  PortAddress own_address() const { return PortAddress::from_json(own.at("port")); }
  PortAddress remote_address() const { return PortAddress::from_json(remote.at("port")); }
  /// Throws if --mtu is more than one of them has.
  uint32_t mtu_bytes(const verbs::PathOptions& path) const {
    return path.agree_mtu(own_address().mtu_bytes, remote_address().mtu_bytes);
  }
};

Json describe_port(const verbs::Endpoint& endpoint);
/// The address family that the other end should prefer.
int family_of(const Json& port);

/// Gives the fields that a benchmark adds to a port's description, or throws to refuse the port.
using MoreFields = std::function<Json(const verbs::Endpoint&)>;

/// Chooses this end's port and swaps its description with one peer.
/// The client speaks first, so that the server can choose an address of the same family.
PortPair exchange_ports(const RunEnd& end, const MoreFields& more, size_t peer = 0);

/// For joining without rdma_cm. A server first makes sure that it may send there.
Route route_between(const RunEnd& end, const PortPair& ports, const verbs::PathOptions& path,
                    const Transport& transport = kRc);

/// For joining through rdma_cm: the server tells its client where to dial.
void announce_listener(const RunEnd& end, const cm::Acceptor& acceptor);
host::Address hear_listener(const RunEnd& end, size_t peer = 0);

/// What the options that every benchmark has ask of rdma_cm.
cm::LinkSettings link_settings(const RunEnd& end, const verbs::PathOptions& path);

}  // namespace rdmascope::datapath
