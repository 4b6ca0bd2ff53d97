#include "verbs/fabric_options.h"

#include <fmt/format.h>

#include <bit>

#include "base/text.h"
#include "base/units.h"
#include "host/address.h"

namespace rdmascope::verbs {

DeviceAndPort parse_device(const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.size() == 1) return {parts[0], std::nullopt};
  const uint64_t port = parse_count(parts[1]).value_or(0);
  if (parts.size() > 2 || parts[0].empty() || port < 1 || port > 255) {
    throw usage_error("--device cannot be '" + text + "'",
                      "give a name and an optional port, such as mlx5_0 or mlx5_0:1");
  }
  return {parts[0], static_cast<uint8_t>(port)};
}

void PortOptions::validate() const {
  const DeviceFilter trial(device);
  if (!bind.empty() && !host::Address::parse(bind)) {
    throw usage_error("--bind cannot be '" + bind + "'",
                      "give one of this host's IPv4 or IPv6 addresses");
  }
}

void PathOptions::validate() const {
  if (mtu && !std::has_single_bit(*mtu)) {
    throw usage_error(fmt::format("--mtu cannot be '{}'", *mtu),
                      "give 256, 512, 1024, 2048 or 4096");
  }
}

uint32_t PathOptions::agree_mtu(uint32_t local_bytes, uint32_t remote_bytes) const {
  const uint32_t smaller = std::min(local_bytes, remote_bytes);
  if (mtu.value_or(0) > smaller) {
    throw unsupported_error(
        fmt::format("--mtu {} is more than the ports carry", mtu.value_or(0)),
        fmt::format("the active MTU is {} B here and {} B on the peer", local_bytes, remote_bytes),
        fmt::format("use --mtu {}, or raise the interfaces' MTU: ip link set DEV mtu 4200",
                    smaller));
  }
  return mtu.value_or(smaller);
}

}  // namespace rdmascope::verbs
