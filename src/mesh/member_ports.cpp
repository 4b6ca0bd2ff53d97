#include "mesh/member_ports.h"

#include <fmt/format.h>

#include "base/fault_json.h"
#include "base/units.h"
#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "run/port_assignments.h"

namespace rdmascope::mesh {

std::string too_few_cpus_warning(size_t usable, size_t ports) {
  if (usable >= ports) return "";
  return fmt::format(
      "it may use only {} for its {} ports, so their flows take turns and read too low; give each "
      "port a CPU, with srun --cpus-per-task {} or mpirun --bind-to none",
      format_count(usable, "CPU"), ports, ports);
}

Json MemberPorts::open(const std::vector<const Offer*>& offers, const host::CpuList& pinned) {
  std::vector<PortProcess::Assignment> parts;
  parts.reserve(offers.size());
  for (const Offer* offer : offers) parts.push_back({offer->device()});
  assign_cpus(parts, pinned);
  const size_t usable = (pinned.empty() ? host::allowed_cpus() : pinned).size();
  if (std::string warning = too_few_cpus_warning(usable, offers.size()); !warning.empty())
    warnings_.push_back(std::move(warning));

  Json opened = Json::array();
  for (size_t index = 0; index < offers.size(); ++index) {
    const datapath::PortOffer& offer = offers[index]->port;
    const host::CpuList& cpus = parts[index].cpus;
    try {
      const host::Placement placement{pinned.empty() ? host::CpuList() : cpus, cpus};
      const KeptPort& port =
          ports_.try_emplace(offers[index]->number, offer, placement).first->second;
      opened.push_back({{"facts", port.endpoint().describe()}});
    } catch (const Error& error) {
      opened.push_back({{"fault", fault_to_wire(diagnosis::explain(error.fault()))}});
    }
    const host::CpuList near = host::cpus_near(offer.device());
    if (host::numa_node_of(offer.device()) &&
        std::ranges::find_first_of(cpus, near) == cpus.end()) {
      warnings_.push_back(fmt::format(
          "none of its CPUs is on the NUMA node of {}, which costs latency and bandwidth; start it "
          "with srun --cpu-bind none or mpirun --bind-to none, or widen --cpus",
          offer.port));
    }
  }
  return opened;
}

const KeptPort* MemberPorts::find(uint32_t number) const {
  const auto found = ports_.find(number);
  return found == ports_.end() ? nullptr : &found->second;
}

Json MemberPorts::take_counters() {
  Json by_device = Json::object();
  if (!ports_.empty()) await_fresh_counters(ports_.begin()->second.endpoint().port);
  for (auto& [number, port] : ports_) {
    host::Counters moved = port.begin_counting();
    result::Result suggested;
    diagnosis::report_counters(moved, "member", suggested);
    // An adapter's ethtool counters move by the dozen, and the root would keep them all.
    std::erase_if(moved, [](const auto& counter) { return counter.first.starts_with("ethtool."); });
    by_device[port.offer().port] = {{"moved", moved}, {"warnings", suggested.warnings}};
  }
  return by_device;
}

}  // namespace rdmascope::mesh
