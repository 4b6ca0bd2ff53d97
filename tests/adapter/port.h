#pragma once

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

/// The cluster's ports, as lab/cluster/adapters.py describes them. The test device reads them too.
namespace rdmascope::adapter {

constexpr uint16_t kFullMember = 0x8000;
constexpr uint32_t kGidTableLength = 8;
/// An RC QP that is joined to this number stands under the test device's SRD. It takes requests
/// from any other such QP, and may be given another peer in RTS.
constexpr uint32_t kAnyPeer = 0xffffff;

inline bool is_same_gid(const ibv_gid& gid, const void* other) {
  return std::memcmp(gid.raw, other, sizeof gid.raw) == 0;
}

inline bool is_same_partition(uint16_t one, uint16_t other) {
  return (one & ~kFullMember) != 0 && ((one ^ other) & ~kFullMember) == 0;
}

/// Two limited members of a partition do not reach each other.
inline bool keys_match(uint16_t one, uint16_t other) {
  return is_same_partition(one, other) && ((one | other) & kFullMember) != 0;
}

struct Port {
  unsigned host = 0;
  unsigned node = 0;
  std::string name;
  unsigned rail = 0;
  bool is_roce = false;
  uint64_t guid = 0;
  uint16_t lid = 0;
  unsigned state = 0;
  /// As ibv_port_attr encodes them.
  unsigned width = 0;
  unsigned speed = 0;
  bool requires_grh = false;
  bool has_dmabuf = false;
  /// The options of ECE that it has.
  uint32_t ece = 0;
  /// Of the cable. A rate is in bits of payload a second, and 0 sets no limit.
  bool is_dead = false;
  uint64_t send_rate = 0;
  uint64_t receive_rate = 0;
  uint64_t delay_ns = 0;
  std::vector<ibv_gid> gids;
  std::vector<uint16_t> keys;

  bool has_gid(const void* raw) const {
    return std::ranges::any_of(gids, [&](const ibv_gid& gid) { return is_same_gid(gid, raw); });
  }
  bool shares_subnet_with(const Port& peer) const {
    return gids.front().global.subnet_prefix == peer.gids.front().global.subnet_prefix;
  }
  bool passes_packets() const { return state == IBV_PORT_ACTIVE && !is_dead; }
  /// A packet from a port to itself never reaches the cable.
  bool is_cabled_to(const Port& peer) const {
    if (this == &peer) return state == IBV_PORT_ACTIVE;
    return rail == peer.rail && is_roce == peer.is_roce && passes_packets() &&
           peer.passes_packets();
  }
};

inline Port parse_port(const std::string& line) {
  std::istringstream fields(line);
  Port port;
  size_t gids = 0;
  fields >> port.host >> port.node >> port.name >> port.rail >> port.is_roce >> port.guid >>
      port.lid >> port.state >> port.width >> port.speed >> port.requires_grh >> port.has_dmabuf >>
      port.ece >> port.is_dead >> port.send_rate >> port.receive_rate >> port.delay_ns >> gids;
  for (std::string gid; port.gids.size() < gids && fields >> gid;) {
    if (inet_pton(AF_INET6, gid.c_str(), port.gids.emplace_back().raw) != 1) gids = 0;
  }
  for (uint16_t key = 0; fields >> key;) port.keys.push_back(key);
  if (gids == 0 || port.keys.empty()) throw std::invalid_argument("no port: " + line);
  return port;
}

inline std::vector<Port> read_ports(const std::string& model_directory) {
  std::vector<Port> ports;
  std::ifstream table(model_directory + "/ports");
  for (std::string line; std::getline(table, line);) ports.push_back(parse_port(line));
  return ports;
}

}  // namespace rdmascope::adapter
