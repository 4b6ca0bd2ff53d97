#pragma once

#include "verbs/endpoint.h"

namespace rdmascope::datapath {

/// One address of one usable port, as the two ends tell each other before they choose a pair.
struct PortOffer {
  std::string port;  // "mlx5_0:1"
  verbs::Fabric fabric = verbs::Fabric::roce;
  bool is_software = false;
  double line_rate = 0;
  uint32_t gid_index = 0;
  ibv_gid gid{};
  uint16_t lid = 0;
  std::vector<uint16_t> partition_keys;
  std::optional<host::Address> address;
  std::string interface;

  /// "mlx5_0:1 (192.0.2.1)", "mlx5_0:1 (LID 7)"
  std::string title() const;
  /// This port of `device`, which is open. `partition` is a partition's number.
  verbs::Endpoint endpoint_on(const verbs::Device& device, std::optional<uint16_t> partition) const;
  std::string device() const { return port.substr(0, port.rfind(':')); }
};

using PortOffers = std::vector<PortOffer>;

constexpr size_t kMostOffers = 256;

/// What --gid-index and --bind leave of `ports`, the fastest first. `control` is the local address
/// of the control connection. Throws with the reason if that is nothing.
PortOffers offers_from(const std::vector<verbs::Port>& ports, const verbs::PortOptions& options,
                       const std::optional<host::Address>& control);

Json offers_to_json(const PortOffers& offers);
/// Takes nothing for granted: throws if it is malformed.
PortOffers offers_from_json(const Json& sent);

}  // namespace rdmascope::datapath
