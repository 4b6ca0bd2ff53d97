#include "host/counters.h"

#include <fstream>

#include "base/text.h"
#include "base/units.h"
#include "host/ethtool.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

constexpr const char* kLifespan = "lifespan";  // a setting among the counters, in milliseconds

}  // namespace

Counters read_port_counters(const std::string& device, unsigned port) {
  Counters counters;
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
  read_group("counters", "");
  read_group("hw_counters", "");
  for (const std::string group : {"cm_tx_retries", "cm_rx_duplicates"})
    read_group(group, group + ".");
  return counters;
}

Counters read_interface_counters(const std::string& interface) {
  Counters counters;
  for (const auto& [name, value] : read_ethtool_counters(interface))
    counters["ethtool." + name] = value;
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
