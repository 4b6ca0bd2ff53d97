#pragma once

#include "datapath/transport.h"
#include "verbs/endpoint.h"
#include "verbs/fabric_options.h"

// Joining queue pairs without rdma_cm. Each end makes a PortAddress and sends it, with
// its QPs' numbers, to the other. Each then joins its QPs, and neither sends before both have.
namespace rdmascope::datapath {

/// The key of the UD queue pairs that are joined without rdma_cm.
constexpr uint32_t kDatagramKey = 0x52445343;
/// How long a sender waits when no receive was posted: code 12 is 0.64 ms.
constexpr uint8_t kNotReadyTimer = 12;

/// Between InfiniBand subnets a packet goes to the floating LID in its target's GID; 0 without one.
inline uint16_t floating_lid_of(const ibv_gid& gid) {
  return static_cast<uint16_t>(gid.raw[4] << 8 | gid.raw[5]);
}
/// Whether two InfiniBand ports are in different subnets.
bool crosses_router(const ibv_gid& one, const ibv_gid& other);

/// What one end must know of the other's port.
struct PortAddress {
  uint16_t lid = 0;
  ibv_gid gid{};
  uint32_t mtu_bytes = 0;
  /// How many READs and atomics a QP can have in flight, as either party.
  uint8_t read_depth = 0;
  uint32_t first_psn = 0;
  /// The port takes only packets with a global route header.
  bool needs_gid = false;
  /// Where this port has the partition that both agreed on; without it, --pkey-index holds.
  std::optional<uint16_t> partition_index;
  FIELDS(lid, gid, mtu_bytes, read_depth, first_psn, needs_gid, partition_index)
  void after_decoding();

  /// With a fresh random `first_psn`.
  static PortAddress of(const verbs::Endpoint& endpoint);

  /// AF_INET for a GID that holds an IPv4 address, else AF_INET6.
  int family() const { return verbs::Gid{.value = gid}.address().family(); }
};

/// The way from a port of this host to one of the peer's.
class Route {
 public:
  /// Throws if the two ports cannot be joined, or cannot carry --mtu. A QP retries for as long as
  /// `longest_silence` allows.
  Route(const verbs::Endpoint& endpoint, const PortAddress& own, const PortAddress& remote,
        const verbs::PathOptions& path, const Transport& transport, Duration longest_silence = 0s);

  /// For the QPs and address handles from now on.
  void set_flow_label(uint32_t label);
  void limit_reads_in_flight(uint8_t reads) { read_depth_ = std::min(read_depth_, reads); }

  /// The three steps below. `remote_access` is what the peer may do: IBV_ACCESS_REMOTE_WRITE...
  void join(ibv_qp& qp, uint32_t remote_qp_number, unsigned remote_access = 0) const;
  /// After this one, receives can be posted.
  void to_init(ibv_qp& qp, unsigned remote_access = 0, uint32_t qkey = kDatagramKey) const;
  void to_ready_to_receive(ibv_qp& qp, uint32_t remote_qp_number) const;
  void to_ready_to_send(ibv_qp& qp) const;

  bool needs_ah() const { return !transport_.is_connected; }
  /// Null unless it needs one.
  verbs::Ah create_ah(ibv_pd& pd) const;

 private:
  const Transport& transport_;
  ibv_ah_attr address_{};
  verbs::PathOptions path_;
  uint16_t partition_index_;
  uint32_t mtu_bytes_;
  uint32_t own_psn_;
  uint32_t remote_psn_;
  uint8_t read_depth_;
  uint8_t ack_timeout_;
  uint8_t retries_;
};

}  // namespace rdmascope::datapath
