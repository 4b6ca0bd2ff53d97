#include "host/counters.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>
#include <vector>

#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"
#include "host/ethernet.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

/// One of ethtool's structures, with room for the array in which it ends.
template <typename Header>
class EthtoolRequest {
 public:
  EthtoolRequest(uint32_t command, size_t array_bytes)
      : words_((sizeof(Header) + array_bytes) / sizeof(uint64_t) + 1) {
    (*this)->cmd = command;
  }

  Header* operator->() { return reinterpret_cast<Header*>(words_.data()); }
  bool send(int socket, const std::string& interface) {
    ifreq request{};
    interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
    request.ifr_data = reinterpret_cast<char*>(words_.data());
    return ioctl(socket, SIOCETHTOOL, &request) == 0;
  }

 private:
  std::vector<uint64_t> words_;
};

Counters read_driver_counters(const std::string& interface) {
  const Descriptor handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  EthtoolRequest<ethtool_sset_info> sizes(ETHTOOL_GSSET_INFO, sizeof(uint32_t));
  sizes->sset_mask = uint64_t{1} << ETH_SS_STATS;
  if (!handle || !sizes.send(handle.get(), interface) || sizes->sset_mask == 0) return {};

  // The kernel writes as many as there are by then, and more queues bring more counters.
  const uint32_t count = sizes->data[0];
  const size_t room = 2 * size_t{count} + 16'384;
  EthtoolRequest<ethtool_gstrings> names(ETHTOOL_GSTRINGS, room * ETH_GSTRING_LEN);
  names->string_set = ETH_SS_STATS;
  EthtoolRequest<ethtool_stats> values(ETHTOOL_GSTATS, room * sizeof(uint64_t));
  if (!names.send(handle.get(), interface) || !values.send(handle.get(), interface) ||
      names->len != count || values->n_stats != count)
    return {};

  Counters counters;
  for (size_t index = 0; index < count; ++index) {
    const char* name = reinterpret_cast<const char*>(names->data) + index * ETH_GSTRING_LEN;
    counters[std::string(name, strnlen(name, ETH_GSTRING_LEN))] = values->data[index];
  }
  return counters;
}

constexpr const char* kLifespan = "lifespan";  // a setting among the counters, in milliseconds

/// What `ethtool -S` shows; for a bond or a VLAN, the sums of the interfaces under it. None if the
/// driver has none. It needs no privilege.
Counters read_ethtool_counters(const std::string& interface) {
  Counters counters = read_driver_counters(interface);
  if (!counters.empty()) return counters;
  for (const std::string& lower : interfaces_under(interface)) {
    for (const auto& [name, value] : read_ethtool_counters(lower)) counters[name] += value;
  }
  return counters;
}

}  // namespace

Counters read_port_counters(const std::string& device, unsigned port, Counters drivers) {
  Counters counters = std::move(drivers);
  const auto read_group = [&](const std::string& group, const std::string& prefix) {
    const auto directory = port_directory(device, port) / group;
    for (const std::string& name : list_directory(directory)) {
      const auto value = read_number(directory / name);
      if (!value || name == kLifespan) continue;
      if (name == "port_xmit_data" || name == "port_rcv_data") {
        counters[name.substr(0, name.rfind('_')) + "_bytes"] = *value * 4;
      } else {
        counters[prefix + name] = *value;
      }
    }
  };
  if (counters.empty()) read_group("hw_counters", "");
  read_group("counters", "");
  for (const std::string group : {"cm_tx_retries", "cm_rx_duplicates"})
    read_group(group, group + ".");
  return counters;
}

Counters read_interface_counters(const std::string& interface) {
  Counters counters;
  for (const auto& [name, value] : read_ethtool_counters(interface))
    counters["ethtool." + name] = value;
  counters.merge(read_fec_counters(interface));
  if (const auto downs = read_number("/sys/class/net/" + interface + "/carrier_down_count"))
    counters["carrier_down_count"] = *downs;
  return counters;
}

Duration counter_lifespan(const std::string& device, unsigned port) {
  const auto lifespan = read_number(port_directory(device, port) / "hw_counters" / kLifespan);
  if (lifespan.value_or(0) == 0) return 0ns;
  // The kernel counts it in ticks, and the tick in which it ends is still within it.
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return std::chrono::milliseconds(*lifespan) + Duration(tick.tv_nsec);
}

Counters read_tcp_counters() {
  Counters counters;
  std::ifstream file("/proc/net/netstat");
  // Lines come in pairs: names, then values.
  for (std::string heading, row; std::getline(file, heading) && std::getline(file, row);) {
    const auto names = split(heading, ' ');
    const auto values = split(row, ' ');
    for (size_t column = 1; column < std::min(names.size(), values.size()); ++column) {
      if (names[column] == "ListenOverflows" || names[column] == "TCPSynRetrans") {
        counters[names[column]] = parse_count(values[column]).value_or(0);
      }
    }
  }
  return counters;
}

Counters moved(const Counters& before, const Counters& after) {
  Counters growth;
  for (const auto& [name, value] : after) {
    const auto earlier = before.find(name);
    if (earlier != before.end() && value > earlier->second) growth[name] = value - earlier->second;
  }
  return growth;
}

}  // namespace rdmascope::host
