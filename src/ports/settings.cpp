#include "ports/settings.h"

#include <fmt/ranges.h>
#include <linux/capability.h>

#include "host/ethernet.h"
#include "host/limits.h"
#include "host/pci.h"

namespace rdmascope {
namespace {

using Settings = std::map<std::string, std::string>;

void add_ethernet(const verbs::Endpoint& endpoint, Settings& settings) {
  const verbs::Port& port = endpoint.port;
  const std::string& interface = port.is_roce() ? endpoint.gid.interface : port.interface;
  settings["interface_mtu"] = host::read_line(host::interface_directory(interface) / "mtu");
  std::vector<std::string> arp;
  for (const char* name : {"arp_ignore", "arp_announce", "arp_filter", "rp_filter"})
    arp.push_back(fmt::format("{}={}", name, host::ipv4_setting(interface, name)));
  settings["arp"] = fmt::format("{}", fmt::join(arp, " "));
  settings["neighbour_table"] = host::read_line("/proc/sys/net/ipv4/neigh/default/gc_thresh3");

  const std::filesystem::path forced =
      host::device_directory(port.device) / "tc" / std::to_string(port.number) / "traffic_class";
  if (std::error_code absent; exists(forced, absent)) {
    const std::string text = host::read_line(forced);
    settings["traffic_class"] = text.empty() ? "none" : text;
  }
  const auto qos = host::qos_of(port.interface);
  if (!qos) return;
  settings["lossless_priorities"] = qos->lossless_text();
  // By default a DSCP's three high bits are its priority.
  std::string mapped = qos->priorities.empty() ? "none" : "the default";
  for (const auto& [dscp, priority] : qos->priorities) {
    if (priority != dscp >> 3) mapped += fmt::format(", {} to {}", dscp, priority);
  }
  settings["dscp_map"] = mapped;
}

}  // namespace

host::PortFacts describe_with_settings(const verbs::Endpoint& endpoint) {
  host::PortFacts facts = endpoint.describe();
  const verbs::Port& port = endpoint.port;
  Settings& settings = facts.settings.emplace();
  settings["driver"] =
      host::read_line(host::device_directory(port.device) / "device/driver/module/version");
  const auto memlock = host::locked_memory_limit();
  settings["memlock"] =
      !memlock || host::has_capability(CAP_IPC_LOCK) ? "unlimited" : std::to_string(*memlock);
  if (port.is_roce() || port.is_iwarp) add_ethernet(endpoint, settings);
  if (const std::string address = host::pci_address_of(port.device); !address.empty()) {
    if (const auto link = host::narrowest_of(host::links_above(address)))
      facts.pcie = {link->current.text(), link->best.text(), link->current.ceiling()};
    if (const auto bytes = host::largest_read_request(address))
      settings["pcie_read_request"] = std::to_string(*bytes);
  }
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return facts;
}

}  // namespace rdmascope
