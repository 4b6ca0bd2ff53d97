#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// The InfiniBand hosts that the device plays, as tests/support/infiniband.py has described them.
/// Each port is a Soft-RoCE device on its rail's link, with one IP address for each partition, so
/// Soft-RoCE itself drops what comes from another port or partition than a QP was told of.
namespace rdmascope::test_device::subnet {

constexpr uint16_t kFullMember = 0x8000;
constexpr uint16_t kDefaultKey = 0xffff;

struct Port {
  unsigned host = 0;
  unsigned rail = 0;
  std::string name;
  uint16_t lid = 0;
  ibv_gid gid{};
  unsigned state = 0;
  unsigned lanes = 0;
  bool requires_grh = false;
  /// Before each post.
  uint64_t delay_ns = 0;
  std::vector<uint16_t> keys;

  bool has_gid(const void* raw) const;
  /// Of the partition that `key` names, a full membership first.
  std::optional<uint16_t> index_of(uint16_t key) const;
  /// Whether `peer` gets what this port sends with `key`.
  bool reaches(const Port& peer, uint16_t key) const;
  /// The Soft-RoCE address of this port in the partition of `key`.
  in_addr address(uint16_t key) const;
  /// On its rail, the address at which packets vanish.
  in_addr nowhere() const;
  /// The key of the partition that one of its addresses is in.
  uint16_t key_at(in_addr address) const;
};

bool is_played();
/// Of all hosts.
const std::vector<Port>& ports();
bool is_own(const Port& port);
/// Null for a device that is not played, and for none.
const Port* port_of(const ibv_context* context);
/// Null if that address is nowhere.
const Port* port_at(in_addr address);

/// Gives this host's devices their names, and takes the other hosts' out. Returns the count.
int keep_own_devices(ibv_device** list);

}  // namespace rdmascope::test_device::subnet
