
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "base/units.h"
#include "doctor/check.h"
#include "host/device_nodes.h"
#include "host/facts.h"
#include "host/sysfs.h"
#include "verbs/endpoint.h"

namespace rdmascope::doctor {
namespace {

// As EFA does, whose type of node is unspecified.
bool lacks_cm(const std::string& device) {
  return host::read_number(host::device_directory(device) / "node_type") == IBV_NODE_UNSPECIFIED;
}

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
  size_t usable = 0;
  for (const std::string& name : host::list_directory(host::kVerbsClass)) {
    if (!name.starts_with("uverbs")) continue;
    if (const auto trouble = host::node_trouble(name)) {
      troubles.push_back(*trouble);
    } else {
      ++usable;
    }
  }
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

}  // namespace

Checks check_devices(const verbs::PortOptions& options) {
  const std::vector<std::string> known = host::list_directory(host::device_directory(""));
  if (known.empty()) return {no_device()};

  Checks checks{Check::passed("device", fmt::format("the kernel has {}", fmt::join(known, ", ")))};
  const bool needs_cm = !std::ranges::all_of(known, lacks_cm);
  for (const auto check : {check_modules, check_nodes}) {
    if (checks.emplace_back(check(needs_cm)).status == Health::failed) return checks;
  }
  try {
    const std::vector<verbs::Port> ports = verbs::all_ports(options.device);
    check_ports(ports, options, checks);
    check_pcie(ports, checks);
  } catch (const Error& error) {
    checks.push_back(Check::failed("port", error.fault()));
  }
  return checks;
}

}  // namespace rdmascope::doctor
