#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verbs/endpoint.h"

// Why packets may get no answer, which differs with the link layer and the driver.
namespace rdmascope::diagnosis {

/// The way to a peer, as one end knows it.
struct Path {
  verbs::Fabric fabric = verbs::Fabric::roce;
  bool is_software = false;
  bool is_roce_v1 = false;
  std::string device;
  unsigned port = 1;
  uint16_t lid = 0;
  /// These two are empty for a port without an IP address.
  std::string address;
  std::string interface;
  std::string peer_address = "PEER_ADDRESS";
  /// 0 where the MTU cannot be the cause.
  uint32_t mtu_bytes = 0;
  /// As host::arp_rivals_of gives them.
  std::vector<std::string> arp_rivals;
  /// The peer is another port of this host, and one of the two does not hear its own host.
  bool is_deaf_to_peer = false;
  bool peer_is_in_pod = false;
  /// doctor is looking at it, and need not recommend itself.
  bool is_doctors = false;
};

Path path_of(const verbs::Endpoint& endpoint, const std::optional<host::Address>& peer);

/// A cause, and how to tell whether it is the one, or to mend it.
struct Candidate {
  std::string cause;
  std::string test;
};

Fault with_candidates(Fault fault, const std::string& finding,
                      const std::vector<Candidate>& candidates, bool is_doctors = false);
bool lists_candidates(const Fault& fault);
/// Whether its cause says that the run's packets had passed before.
bool has_passed_at_first(const Fault& fault);
/// "RoCE"
const char* packets_of(verbs::Fabric fabric);

/// Gives a fault of no answer, or of an unresolved address, the causes that are possible on this
/// path, each with the command that tells it apart. Leaves any other as it is.
Fault fit_to_path(Fault fault, const Path& path);
/// For a run in which packets had passed, which rules out how the hosts are set up.
Fault fit_to_broken_path(Fault fault);

/// "net1 is in one subnet with net0, which may answer ARP for 192.0.2.12"
std::string describe_arp_rivals(const Path& path);
inline constexpr const char* kDeafCause =
    "Linux drops ARP from one port of a host to another, as coming from its own address";
inline constexpr const char* kDeafRemedy =
    "sudo sysctl net.ipv4.conf.all.accept_local=1, or give each port a network namespace";
inline constexpr const char* kArpRemedy =
    "sudo sysctl net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2, with a routing "
    "rule for each source address (ip rule); then on its peers: sudo ip neighbour flush all";

}  // namespace rdmascope::diagnosis
