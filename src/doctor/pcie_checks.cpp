// What ruins GPUDirect, and a PCIe link that holds any traffic back.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/units.h"
#include "doctor/doctor.h"
#include "host/pci.h"
#include "memory/gpu_choice.h"

namespace rdmascope::doctor {
namespace {

/// An active port's device, with the GPU that a run would give it.
struct Pair {
  const verbs::Port* port;
  std::string address;
  const memory::Gpu* gpu;

  memory::GpuPath path() const { return memory::path_between(*gpu, port->device); }
  std::string text() const { return port->device + " and " + gpu->label(); }
};
using Pairs = std::vector<Pair>;

/// A server has many pairs, so those that are sound share one line.
void add_or_pass(Checks& checks, Checks found, const char* name, const std::string& if_none) {
  if (found.empty()) found.push_back(Check::passed(name, if_none));
  std::set<std::string> said;
  for (Check& check : found) {
    if (said.insert(check.fault.message).second) checks.push_back(std::move(check));
  }
}

std::string gigabits(double bits_per_second) {
  return format_number(bits_per_second / 1e9) + " Gb/s";
}

void check_links(const Pairs& pairs, Checks& checks) {
  constexpr const char* kName = "PCIe link";
  Checks found;
  std::set<std::string> seen;
  for (const Pair& pair : pairs) {
    const std::vector<host::PcieLink> own = host::links_above(pair.address);
    const std::string& device = pair.port->device;
    if (own.empty())
      found.push_back(Check::unknown(kName, device + " shows no speed for its link"));
    const auto judge = [&](const host::PcieLink& link, const std::string& whose) {
      const double ceiling = link.current.ceiling();
      const bool is_too_narrow = ceiling < pair.port->payload_ceiling(pair.port->mtu_bytes());
      if ((!link.is_degraded() && !is_too_narrow) || !seen.insert(link.address).second) return;
      found.push_back(Check::warned(
          kName,
          fmt::format("for {}, {}: that carries about {}, and the port has {}", whose, link.text(),
                      gigabits(ceiling), gigabits(pair.port->line_rate)),
          link.is_degraded()
              ? "reseat the card and its riser, and look for a limit on that slot in the BIOS"
              : "for the port's full rate, use a slot and a card of a later generation or with "
                "more lanes"));
    };
    for (const host::PcieLink& link : own) judge(link, device);
    if (pair.gpu == nullptr) continue;
    for (const host::PcieLink& link : pair.path().links) judge(link, pair.text());
  }
  add_or_pass(checks, std::move(found), kName,
              "every link runs at its best, and carries its port's rate");
}

void check_registration(const Pairs& pairs, Checks& checks) {
  constexpr const char* kName = "GPUDirect";
  Checks found;
  std::set<std::string_view> ways;
  for (const Pair& pair : pairs) {
    const verbs::Device device(pair.port->device);
    const std::string no_dmabuf =
        memory::dmabuf_obstacle(*pair.gpu, *verbs::allocate_pd(device.context()));
    const std::string no_peer_memory = memory::peer_memory_obstacle(*pair.gpu);
    if (pair.path().is_direct) ways.insert("Data Direct");
    if (no_dmabuf.empty()) ways.insert("dma-buf");
    if (no_peer_memory.empty()) ways.insert("peer memory");
    if (no_dmabuf.empty() || no_peer_memory.empty()) continue;
    found.push_back(Check::warned(kName,
                                  fmt::format("{} have no dma-buf ({}) and no peer memory ({})",
                                              pair.text(), no_dmabuf, no_peer_memory),
                                  std::string(pair.gpu->driver->peer_memory_remedy())));
  }
  add_or_pass(checks, std::move(found), kName,
              fmt::format("the drivers offer {}", fmt::join(ways, " and ")));
}

void check_distances(const Pairs& pairs, Checks& checks) {
  constexpr const char* kName = "GPU distance";
  Checks found;
  for (const Pair& pair : pairs) {
    const host::Distance distance = pair.path().distance;
    if (distance == host::Distance::unknown || distance == host::Distance::root_bus)
      found.push_back(Check::unknown(
          kName, "the PCI tree does not show how " + pair.text() + " are connected"));
    if (!host::is_far(distance)) continue;
    found.push_back(
        Check::warned(kName,
                      fmt::format("the GPU nearest to {} is {}, {} ({})", pair.port->device,
                                  pair.gpu->label(), meaning_of(distance), name_of(distance)),
                      "for GPU memory use a port that shares a PCIe switch with a GPU; rdmascope "
                      "devices shows them"));
  }
  add_or_pass(checks, std::move(found), kName,
              "every port reaches a GPU through PCIe switches alone, or over C2C");
}

void check_acs(const Pairs& pairs, Checks& checks) {
  constexpr const char* kName = "ACS";
  Checks found;
  size_t bridges = 0;
  for (const Pair& pair : pairs) {
    for (const std::string& bridge :
         host::PciTree::of_this_host().bridges_between(pair.path().address, pair.gpu->address)) {
      ++bridges;
      const std::optional<bool> redirects = host::redirects_by_acs(bridge);
      if (!redirects) {
        found.push_back(Check::unknown(kName,
                                       "only root can read the bridges between the ports and their "
                                       "GPUs, and a virtual machine may hide them even so",
                                       "sudo rdmascope doctor"));
      }
      if (redirects != true) continue;
      found.push_back(Check::warned(
          kName,
          fmt::format(
              "the bridge {} sends traffic between {} through the CPU, which is slow or hangs",
              bridge, pair.text()),
          fmt::format(
              "sudo setpci -s {} ECAP_ACS+0x6.w=0000, or switch ACS off in the BIOS; a host of "
              "virtual machines needs it, with ATS on the adapter",
              bridge)));
    }
  }
  if (bridges > 0)
    add_or_pass(checks, std::move(found), kName, "no bridge between a port and its GPU redirects");
}

void check_iommu(const Pairs& pairs, Checks& checks) {
  constexpr const char* kName = "IOMMU";
  Checks found;
  std::vector<std::string> translated;
  for (const Pair& pair : pairs) {
    const std::optional<bool> is_translated = host::is_translated(pair.address);
    if (!is_translated)
      found.push_back(Check::unknown(kName, "this kernel does not say whether it translates"));
    if (is_translated == true) translated.push_back(pair.port->device);
  }
  if (!translated.empty()) {
    found.push_back(Check::warned(
        kName,
        fmt::format("it translates the addresses of {}, which can slow GPUDirect down or break it",
                    fmt::join(translated, ", ")),
        "unless this platform needs it, boot with iommu=pt, or on Arm iommu.passthrough=1"));
  }
  add_or_pass(checks, std::move(found), kName, "no port's addresses are translated");
}

void check_bars(const memory::GpuSurvey& survey, Checks& checks) {
  constexpr const char* kName = "BAR1";
  Checks found;
  for (const memory::Gpu* gpu : survey.gpus) {
    const uint64_t bytes = host::largest_bar_bytes(gpu->address);
    if (bytes == 0)
      found.push_back(Check::unknown(kName, "sysfs does not show the windows of " + gpu->label()));
    if (bytes == 0 || bytes > kGiB) continue;
    found.push_back(Check::warned(
        kName,
        fmt::format(
            "{} has a window of only {}, and all of its memory that is registered must fit that",
            gpu->label(), format_size(bytes)),
        "switch on Above 4G Decoding and Resizable BAR in the BIOS, or register less"));
  }
  add_or_pass(checks, std::move(found), kName, "every GPU has a window of more than 1 GiB");
}

void check_drivers(const memory::GpuSurvey& survey, Checks& checks) {
  std::map<std::string, std::vector<std::string>> by_version;
  for (const memory::Gpu* gpu : survey.gpus)
    by_version[gpu->driver->version()].push_back(gpu->name);
  for (const auto& [version, names] : by_version) {
    checks.push_back(Check::passed(
        "GPU",
        fmt::format("{} has {}: {}", version, format_count(names.size(), "GPU"), names.front())));
  }
  std::set<std::string> kinds;
  for (const auto& [kind, address, fault] : survey.unseen) {
    if (!fault || !kinds.insert(kind).second) continue;
    checks.push_back(Check::warned(
        "GPU", fmt::format("a GPU is at {}, but {}", address, fault->headline()), fault->remedy));
  }
}

}  // namespace

void check_pcie(const std::vector<verbs::Port>& ports, Checks& checks) {
  const memory::GpuSurvey survey;
  Pairs on_bus;
  Pairs all;
  for (const verbs::Port& port : ports) {
    if (!port.is_active()) continue;
    all.push_back({&port, host::PciTree::of_this_host().address_of(port.device),
                   survey.nearest_to(port.device)});
    if (!all.back().address.empty()) on_bus.push_back(all.back());
  }
  if (!on_bus.empty()) check_links(on_bus, checks);
  check_drivers(survey, checks);
  if (survey.gpus.empty() || all.empty()) return;
  // Nobody means to give GPU memory to a software device that stands beside adapters.
  check_registration(on_bus.empty() ? all : on_bus, checks);
  if (on_bus.empty()) return;
  for (const auto check : {check_distances, check_acs, check_iommu}) check(on_bus, checks);
  check_bars(survey, checks);
}

}  // namespace rdmascope::doctor
