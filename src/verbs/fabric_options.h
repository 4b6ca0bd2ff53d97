#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "options/table.h"

namespace rdmascope::verbs {

/// A list of devices as NCCL_IB_HCA takes it: "mlx5_0,mlx5_1:2". A leading ^ excludes them. A name
/// is a prefix, unless the list starts with =, or the name is a whole one: mlx5_1 is not mlx5_10.
/// An empty list, and "all", allow every port.
class DeviceFilter {
 public:
  struct PortName {
    std::string device;
    uint8_t number = 1;
  };

  /// Throws a usage error that names `option`.
  explicit DeviceFilter(const std::string& list, const std::string& option = "--device");

  /// `devices`, here and below, are the names of all of the host's.
  bool allows(const PortName& port, const std::vector<std::string>& devices) const;
  /// Whether some port of it might be allowed.
  bool may_allow(const std::string& device, const std::vector<std::string>& devices) const;
  /// The entries, as they were typed, that name none of the devices, or none of the `ports` that
  /// are known of a device.
  std::vector<std::string> unmatched(const std::vector<PortName>& ports,
                                     const std::vector<std::string>& devices) const;

 private:
  struct Entry {
    std::string text;
    std::string name;
    std::optional<uint8_t> port;
  };

  bool names(const Entry& entry, const std::string& device,
             const std::vector<std::string>& devices) const;

  std::vector<Entry> entries_;
  bool excludes_ = false;
  bool is_exact_ = false;
};

/// Whether it is written as a choice of several: "all", an exclusion, or a list with a comma.
bool names_several(const std::string& list);
/// Whether it says which to use, and not only which to leave out.
bool names_each_port(const std::string& list);

/// Which of this host's ports to use. Each end has its own.
struct PortOptions {
  std::string device;
  std::optional<uint8_t> gid_index;
  std::string bind;
  /// A GidRule, in place of the index. It is no option of one host, since it holds for all.
  std::string gid_rule;

  void describe(options::Table& table) {
    table
        .text("device", "LIST", device,
              "the RDMA device, or those to choose from, such as mlx5_0:1 or ^mlx5_4; by default "
              "the fastest that reaches the peer")
        .local()
        .names_device();
    table.count("gid-index", gid_index, "the GID; by default the one that reaches the peer")
        .local();
    table.text("bind", "ADDR", bind, "the local address to use").local();
  }
  /// Throws a usage error for a malformed value.
  void validate() const;
};

/// How packets travel. Both ends use the same.
struct PathOptions {
  std::optional<uint8_t> tos;
  std::optional<uint32_t> mtu;
  std::optional<uint8_t> sl;
  std::optional<uint16_t> pkey_index;
  std::optional<uint8_t> ack_timeout;
  std::optional<uint8_t> retry_count;

  void describe(options::Table& table, bool sweeps_mtu = false) {
    table.count("tos", tos, "type of service (the traffic class)");
    table.size("mtu", mtu, "path MTU; by default the smaller of the two ends'")
        .range(256, 4096)
        .sweeps = sweeps_mtu;
    table.count("sl", sl, "service level").range(0, 15);
    table.count("pkey-index", pkey_index, "index of the partition key");
    table.count("ack-timeout", ack_timeout, "wait 4.096 µs times 2^N for an acknowledgement")
        .range(0, 31);
    table
        .count("retry-count", retry_count,
               "how often a packet is sent again (default 7; on Soft-RoCE 6)")
        .range(0, 7);
  }
  void validate() const;

  /// --mtu, or the smaller of the two ends'. Throws if --mtu is more than one of them has.
  uint32_t agree_mtu(uint32_t local_bytes, uint32_t remote_bytes) const;
};

struct DeviceAndPort {
  std::string device;
  std::optional<uint8_t> port;
};

/// "mlx5_0" or "mlx5_0:2". Throws a usage error.
DeviceAndPort parse_device(const std::string& text);

}  // namespace rdmascope::verbs
