#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/capability.h>

#include <algorithm>
#include <fstream>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "doctor/doctor.h"
#include "host/facts.h"
#include "host/limits.h"
#include "host/network.h"
#include "host/sysfs.h"
#include "host/threads.h"
#include "ports/offer.h"

namespace rdmascope::doctor {
namespace {

bool kernel_has_soft_roce() {
  if (std::filesystem::exists("/sys/module/rdma_rxe")) return true;
  std::ifstream modules("/lib/modules/" + host::facts().kernel + "/modules.dep");
  for (std::string line; std::getline(modules, line);) {
    if (line.find("/rdma_rxe.ko") != std::string::npos) return true;
  }
  return false;
}

Check no_device() {
  Fault fault = verbs::no_device_error().fault();
  for (const auto& [interface, address] : host::interface_addresses()) {
    const size_t example = fault.remedy.rfind("eth0");
    if (address.is_loopback() || address.is_link_local() || example == std::string::npos) continue;
    fault.remedy.replace(example, 4, interface);
    break;
  }
  if (!kernel_has_soft_roce()) {
    fault.cause +=
        "; and no rdma_rxe module is to be seen from here, so Soft-RoCE may need another kernel, "
        "such as Debian's own (lab/run, in the source tree, boots one)";
  }
  return Check::failed("device", fault);
}

Check check_modules(bool needs_cm) {
  std::vector<std::string> missing;
  if (!std::filesystem::exists(host::kVerbsClass)) missing.emplace_back("ib_uverbs");
  if (needs_cm && !std::filesystem::exists("/sys/class/misc/rdma_cm"))
    missing.emplace_back("rdma_ucm");
  if (missing.empty())
    return Check::passed("modules",
                         needs_cm ? "ib_uverbs and rdma_ucm are loaded" : "ib_uverbs is loaded");
  return Check::failed("modules",
                       {.message = fmt::format("the kernel lacks {}", fmt::join(missing, " and ")),
                        .cause = "programs reach RDMA through ib_uverbs and rdma_ucm",
                        .remedy = fmt::format("sudo modprobe -a {}", fmt::join(missing, " "))});
}

Check check_nodes(bool needs_cm) {
  std::vector<Fault> troubles;
  std::optional<Fault> of_another_pod;
  size_t usable = 0;
  for (const std::string& name : host::list_directory(host::kVerbsClass)) {
    if (!name.starts_with("uverbs")) continue;
    const auto trouble = host::node_trouble(name);
    if (!trouble) {
      ++usable;
    } else if (host::is_another_pods(name)) {
      of_another_pod = trouble;
    } else {
      troubles.push_back(*trouble);
    }
  }
  if (usable == 0 && of_another_pod) troubles.push_back(*of_another_pod);
  if (usable == 0 && !troubles.empty()) return Check::failed("device nodes", troubles.front());
  if (const auto trouble = host::node_trouble("rdma_cm"); trouble && needs_cm)
    return Check::failed("device nodes", *trouble);
  if (!troubles.empty()) {
    return Check::warned("device nodes", troubles.front().message, troubles.front().remedy);
  }
  return Check::passed("device nodes",
                       fmt::format("this user may open {}{}", needs_cm ? "rdma_cm and " : "",
                                   format_count(usable, "uverbs node")));
}

Check check_locked_memory() {
  const auto limit = host::locked_memory_limit();
  if (!limit) return Check::passed("memlock", "locked memory is unlimited");
  if (host::has_capability(CAP_IPC_LOCK)) {
    if (std::filesystem::exists("/sys/module/siw")) {
      return Check::passed(
          "memlock",
          fmt::format("CAP_IPC_LOCK lifts the limit of {}, unless the device is Soft-iWARP",
                      format_size(*limit)),
          "ulimit -l unlimited");
    }
    return Check::passed("memlock", "CAP_IPC_LOCK lifts the limit on locked memory");
  }
  const std::string finding = fmt::format("only {} may be locked", format_size(*limit));
  if (*limit >= kGiB) return Check::passed("memlock", finding);
  Fault fault = diagnosis::explain({.message = finding,
                                    .call = "mlock",
                                    .call_kind = CallKind::locks_memory,
                                    .error_number = ENOMEM});
  fault.call.clear();
  // Below this, even the default runs cannot make their queues and buffers.
  return *limit < kMiB ? Check::failed("memlock", fault)
                       : Check::warned("memlock", finding, fault.remedy);
}

// One that allows no handle has made the check of the ports fail already.
Check check_cgroup() {
  const std::vector<host::RdmaLimit> limits = host::rdma_limits();
  if (limits.empty()) return Check::passed("cgroup", "no rdma.max in sight limits this process");
  std::vector<std::string> findings;
  findings.reserve(limits.size());
  for (const host::RdmaLimit& limit : limits) findings.push_back(limit.finding());
  return Check::warned("cgroup", fmt::format("{}", fmt::join(findings, "; ")),
                       limits.front().remedy());
}

Check check_cpu_quota() {
  const auto quotas = host::cpu_quotas();
  const auto least =
      std::ranges::min_element(quotas, {}, [](const auto& one) { return one.second; });
  if (least == quotas.end() || least->second >= static_cast<double>(host::allowed_cpus().size()))
    return Check::passed("CPU quota", "none keeps this process from its CPUs");
  return Check::warned(
      "CPU quota",
      fmt::format(
          "{} allows {:g} CPUs' worth of time, and a thread that is throttled stalls its traffic",
          least->first.string(), least->second),
      "raise cpu.max, or the container's CPU limit");
}

Check check_open_files() {
  constexpr uint64_t kEnoughFiles = 4096;
  const uint64_t limit = host::open_file_limit();
  const std::string finding = "the hard limit is " + format_count(limit, "open file");
  if (limit >= kEnoughFiles) return Check::passed("open files", finding);
  return Check::warned("open files", finding, diagnosis::explain({.error_number = EMFILE}).remedy);
}

Check check_huge_pages() {
  const std::filesystem::path pools = "/sys/kernel/mm/hugepages";
  std::vector<std::string> free_pages;
  for (const std::string& pool : host::list_directory(pools)) {  // "hugepages-2048kB"
    const uint64_t pages = host::read_number(pools / pool / "free_hugepages").value_or(0);
    const uint64_t bytes =
        std::strtoull(pool.substr(pool.find('-') + 1).c_str(), nullptr, 10) * kKiB;
    if (pages > 0) free_pages.push_back(format_count(pages) + " of " + format_size(bytes));
  }
  if (free_pages.empty()) {
    return Check::passed("huge pages", "none is free, and only --huge-pages needs them",
                         "sudo sysctl vm.nr_hugepages=512");
  }
  return Check::passed("huge pages", fmt::format("free: {}", fmt::join(free_pages, ", ")));
}

Check check_governor() {
  const std::string governor = host::cpu_governor();
  if (governor.empty())
    return Check::passed("CPU governor", "this kernel does not set the frequency");
  if (governor == "performance") return Check::passed("CPU governor", governor);
  return Check::warned("CPU governor", governor + " lets the frequency, and so the figures, change",
                       "sudo cpupower frequency-set -g performance");
}

using Ports = std::vector<verbs::Port>;

/// Why a benchmark could not use any of `ports`, if it could not.
std::optional<Fault> refusal_of(const Ports& ports, const verbs::PortOptions& options) {
  try {
    choose_endpoint(ports, options);
    return {};
  } catch (const Error& error) {
    return error.fault();
  }
}

bool is_due(const verbs::Port& port, const std::string& devices) {
  return std::ranges::any_of(down_ports_among({port}, devices), &DownPort::should_work);
}

std::string active_text(const verbs::Port& port) {
  const host::PortFacts facts = port.describe();
  const double rate = facts.link_bits_per_second;
  return fmt::format("{} is active: {}, {}, MTU {} B", port.name(), facts.link_layer,
                     rate > 0 ? format_number(rate / 1e9) + " Gb/s" : "rate unknown",
                     port.mtu_bytes());
}

// Its GID is only its hardware address.
Check check_iwarp_addresses(const verbs::Port& port) {
  std::vector<std::string> routable;
  for (const auto& own : port.addresses) {
    if (!own.address.is_link_local()) routable.push_back(own.address.host());
  }
  if (routable.empty()) {
    return Check::warned("GIDs", port.name() + " has no routable IP address",
                         "sudo ip address add ADDRESS/PREFIX dev " + port.interface);
  }
  return Check::passed(
      "GIDs", fmt::format("{} goes by IP address: {}", port.name(), fmt::join(routable, ", ")));
}

Check check_gids(const verbs::Port& port) {
  if (port.is_iwarp) return check_iwarp_addresses(port);
  std::vector<std::string> routable;
  for (const verbs::Gid& gid : port.gids) {
    if (port.is_roce() && gid.address().is_link_local()) continue;
    routable.push_back(
        fmt::format("{} ({}, {})", gid.index, gid.address().host(), gid.type_name()));
  }
  if (routable.empty()) {
    return Check::warned("GIDs", port.name() + " has only link-local GIDs",
                         "sudo ip address add ADDRESS/PREFIX dev " + port.gids.front().interface);
  }
  return Check::passed("GIDs", fmt::format("{} has {}", port.name(), fmt::join(routable, ", ")));
}

Check check_arp(const Ports& ports) {
  for (const verbs::Port& port : ports) {
    for (const auto& own : port.addresses) {
      const diagnosis::Path path{.address = own.address.host(),
                                 .interface = own.interface,
                                 .arp_rivals = host::arp_rivals_of(own)};
      if (!path.arp_rivals.empty())
        return Check::warned("ARP", diagnosis::describe_arp_rivals(path), diagnosis::kArpRemedy);
    }
  }
  return Check::passed("ARP", "no interface answers for a port in its subnet");
}

Ports check_devices(const Options& options, Checks& checks) {
  const std::vector<std::string> known = host::list_directory(host::device_directory(""));
  checks.push_back(known.empty() ? no_device()
                                 : Check::passed("device", fmt::format("the kernel has {}",
                                                                       fmt::join(known, ", "))));
  const bool needs_cm = verbs::host_may_have_cm();
  for (const auto check : {check_modules, check_nodes}) {
    if (known.empty() || checks.emplace_back(check(needs_cm)).status == Health::failed) return {};
  }
  try {
    const Ports ports = verbs::all_ports(options.common.port.device);
    Ports own = check_ports(ports, options.common.port, checks);
    if (!options.no_gpus) check_pcie(ports, checks);
    return own;
  } catch (const Error& error) {
    checks.push_back(Check::failed("port", error.fault()));
    return {};
  }
}

}  // namespace

Checks check_host(const Options& options, Ports* working) {
  Checks checks;
  Ports own = check_devices(options, checks);
  if (working != nullptr) *working = std::move(own);
  checks.insert(checks.end(), {check_locked_memory(), check_cgroup(), check_cpu_quota(),
                               check_open_files(), check_huge_pages(), check_governor()});
  return checks;
}

Ports check_ports(const Ports& ports, const verbs::PortOptions& options, Checks& checks) {
  Ports own;  // active, and of this namespace
  std::vector<std::string> foreign;
  const auto refusal = refusal_of(ports, {.gid_index = options.gid_index, .bind = options.bind});
  for (const verbs::Port& port : ports) {
    if (port.is_active() && port.gids.empty()) {
      foreign.push_back(port.name());
    } else if (port.is_active()) {
      checks.push_back(Check::passed("port", active_text(own.emplace_back(port))));
    } else if (const auto down = refusal_of({port}, {})) {
      const bool is_the_reason = refusal && refusal->message == down->message;
      if (is_the_reason) continue;
      Fault fault = *down;
      fault.remedy += "; if it is not in use, give --device ^" + port.name();
      checks.push_back(is_due(port, options.device)
                           ? Check::failed("port", fault)
                           : Check::warned("port", down->message, down->remedy));
    }
  }
  if (refusal) {
    const bool is_elsewhere = refusal->call_kind == CallKind::reads_gids;
    checks.push_back(Check::failed(is_elsewhere ? "namespace" : "port", *refusal));
    return {};
  }
  checks.push_back(Check::passed(
      "namespace", foreign.empty()
                       ? "every active port has its interface in this network namespace"
                       : fmt::format("other namespaces hold {}", fmt::join(foreign, ", "))));
  for (const verbs::Port& port : own) checks.push_back(check_gids(port));
  checks.push_back(check_arp(own));
  return own;
}

}  // namespace rdmascope::doctor
