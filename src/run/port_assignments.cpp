#include "run/port_assignments.h"

#include <fmt/format.h>

#include <algorithm>

#include "run/port_pairs.h"
#include "verbs/port.h"

namespace rdmascope {
namespace {

bool names_each_port(const std::string& list) { return list != "all" && !list.starts_with('^'); }

bool is_of_another_namespace(const verbs::Port& port) {
  const bool needs_interface = port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  return port.gids.empty() && (port.is_active() || (needs_interface && port.interface.empty()));
}

PortAssignments assign_local_ports(const Benchmark& benchmark, const std::string& list) {
  PortAssignments assignments;
  for (const verbs::Port& port : verbs::survey_ports(list)) {
    // A benchmark of one end says nothing about a link.
    const bool is_moot =
        is_of_another_namespace(port) || (!port.is_active() && benchmark.peers == PeerCount::none);
    if (is_moot && !names_each_port(list)) continue;
    assignments.ports.push_back({port.name()});
    if (port.is_active() || names_each_port(list)) continue;
    assignments.warnings.push_back(port.name() + " is down; if it is not in use, give --device ^" +
                                   port.name());
  }
  return assignments;
}

}  // namespace

PortAssignments assign_ports(const Benchmark& benchmark, const Json& point, Servers& servers,
                             const Interrupt& interrupt, Progress& progress) {
  const std::string list = options::from_json<CommonOptions>(point).port.device;
  if (servers.names().empty()) return assign_local_ports(benchmark, list);
  control::Channel& server = *servers.channels_for(benchmark, point, interrupt, progress).front();
  progress.begin("finding the ports that reach each other");
  const PortPairs found = list_port_pairs(server, point, Stop(interrupt));
  PortAssignments assignments;
  for (const auto& [device, peer_device] : found.pairs)
    assignments.ports.push_back({device, peer_device});
  for (const auto& [device, reason] : found.unpaired) {
    const std::string text = fmt::format("{} was not measured: {}", device, reason);
    (names_each_port(list) ? assignments.errors : assignments.warnings).push_back(text);
  }
  // mlx5_2 before mlx5_10.
  std::ranges::sort(assignments.ports, {},
                    [](const auto& port) { return std::pair(port.device.size(), port.device); });
  return assignments;
}

std::vector<host::CpuList> divide_cpus(const std::vector<host::CpuList>& offered) {
  std::vector<host::CpuList> parts;
  for (auto port = offered.begin(); port != offered.end(); ++port) {
    const auto rank = std::count(offered.begin(), port, *port);
    const auto sharers = std::ranges::count(offered, *port);
    const auto first = port->begin() + std::ssize(*port) * rank / sharers;
    const auto last = port->begin() + std::ssize(*port) * (rank + 1) / sharers;
    parts.emplace_back(first, first == last && !port->empty() ? first + 1 : last);
  }
  return parts;
}

void assign_cpus(std::vector<PortProcess::Assignment>& ports, const host::CpuList& pinned) {
  std::vector<host::CpuList> offered;
  for (const PortProcess::Assignment& port : ports) {
    const host::CpuList near = host::cpus_near(verbs::parse_device(port.device).device);
    const host::CpuList all = pinned.empty() ? host::allowed_cpus() : pinned;
    host::CpuList own = all;
    std::erase_if(own, [&](unsigned cpu) { return std::ranges::count(near, cpu) == 0; });
    offered.push_back(own.empty() ? all : own);
  }
  const std::vector<host::CpuList> parts = divide_cpus(offered);
  for (size_t index = 0; index < ports.size(); ++index) {
    ports[index].cpus = parts[index];
    ports[index].pins_threads = !pinned.empty();
  }
}

}  // namespace rdmascope
