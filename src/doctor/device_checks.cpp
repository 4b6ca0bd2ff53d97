#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/units.h"
#include "doctor/host_checks.h"
#include "host/facts.h"
#include "host/sysfs.h"
#include "verbs/endpoint.h"

namespace rdmascope::doctor {
namespace {

using Ports = std::vector<verbs::Port>;

constexpr const char* kVerbsClass = "/sys/class/infiniband_verbs";

bool kernel_has_soft_roce() {
  if (std::filesystem::exists("/sys/module/rdma_rxe")) return true;
  std::ifstream modules("/lib/modules/" + host::facts().value("kernel", "") + "/modules.dep");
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

Check check_modules() {
  std::vector<std::string> missing;
  if (!std::filesystem::exists(kVerbsClass)) missing.emplace_back("ib_uverbs");
  if (!std::filesystem::exists("/sys/class/misc/rdma_cm")) missing.emplace_back("rdma_ucm");
  if (missing.empty()) return Check::passed("modules", "ib_uverbs and rdma_ucm are loaded");
  return Check::failed("modules",
                       {.message = fmt::format("the kernel lacks {}", fmt::join(missing, " and ")),
                        .cause = "programs reach RDMA through ib_uverbs and rdma_ucm",
                        .remedy = fmt::format("sudo modprobe -a {}", fmt::join(missing, " "))});
}

std::optional<Fault> node_trouble(const std::string& name) {
  const std::string path = "/dev/infiniband/" + name;
  if (faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return {};
  const int error_number = errno;
  Fault fault = call_fault("cannot open " + path, "access", error_number);
  fault.cause = error_number == ENOENT ? "the kernel has the device, but /dev lacks its node"
                                       : "this user lacks the permission";
  fault.remedy = error_number == ENOENT
                     ? "give a container --device /dev/infiniband; on a host: sudo udevadm trigger"
                     : "sudo chmod a+rw " + path + "; rdma-core's udev rules do that at boot";
  return fault;
}

Check check_nodes() {
  std::vector<Fault> troubles;
  size_t usable = 0;
  for (const std::string& name : host::list_directory(kVerbsClass)) {
    if (!name.starts_with("uverbs")) continue;
    if (const auto trouble = node_trouble(name)) {
      troubles.push_back(*trouble);
    } else {
      ++usable;
    }
  }
  if (usable == 0 && !troubles.empty()) return Check::failed("device nodes", troubles.front());
  if (const auto trouble = node_trouble("rdma_cm")) return Check::failed("device nodes", *trouble);
  if (!troubles.empty()) {
    return Check::warned("device nodes", troubles.front().message, troubles.front().remedy);
  }
  return Check::passed("device nodes", fmt::format("this user may open rdma_cm and {}",
                                                   format_count(usable, "uverbs node")));
}

/// Why a benchmark could not use any of `ports`, if it could not.
std::optional<Fault> refusal_of(const Ports& ports, const verbs::PortOptions& options) {
  try {
    verbs::choose_endpoint(ports, options);
    return {};
  } catch (const Error& error) {
    return error.fault();
  }
}

std::string describe_port(const verbs::Port& port) {
  const Json facts = port.describe();
  return fmt::format("{} is active: {}, {} Gb/s, MTU {} B", port.name(),
                     facts.value("link_layer", ""), format_number(port.bits_per_second() / 1e9),
                     port.mtu_bytes());
}

Check check_gids(const verbs::Port& port) {
  if (port.addresses.empty() && !port.is_roce()) {
    return Check::warned(
        "GIDs", port.name() + " has no IP address, so rdma_cm cannot use it",
        "sudo modprobe ib_ipoib and give its interface an address, or use --join manual");
  }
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

void check_ports(const Ports& ports, const verbs::PortOptions& options, Checks& checks) {
  Ports own;  // active, and of this namespace
  std::vector<std::string> foreign;
  const auto refusal = refusal_of(ports, options);
  for (const verbs::Port& port : ports) {
    if (port.is_active() && port.gids.empty()) {
      foreign.push_back(port.name());
    } else if (port.is_active()) {
      checks.push_back(Check::passed("port", describe_port(own.emplace_back(port))));
    } else if (const auto down = refusal_of({port}, {})) {
      const bool is_the_reason = refusal && refusal->message == down->message;
      if (!is_the_reason) checks.push_back(Check::warned("port", down->message, down->remedy));
    }
  }
  if (refusal) {
    const bool is_elsewhere = refusal->call_kind == CallKind::reads_gids;
    return checks.push_back(Check::failed(is_elsewhere ? "namespace" : "port", *refusal));
  }
  checks.push_back(Check::passed(
      "namespace", foreign.empty()
                       ? "every active port has its interface in this network namespace"
                       : fmt::format("other namespaces hold {}", fmt::join(foreign, ", "))));
  for (const verbs::Port& port : own) checks.push_back(check_gids(port));
}

}  // namespace

Checks check_devices(const verbs::PortOptions& options) {
  const std::vector<std::string> known = host::list_directory(host::device_directory(""));
  if (known.empty()) return {no_device()};

  Checks checks{Check::passed("device", fmt::format("the kernel has {}", fmt::join(known, ", ")))};
  for (const auto check : {check_modules, check_nodes}) {
    if (checks.emplace_back(check()).verdict == Verdict::failed) return checks;
  }
  try {
    const Ports ports = options.device.empty()
                            ? verbs::all_ports()
                            : ports_of(verbs::Device(verbs::parse_device(options.device).device));
    check_ports(ports, options, checks);
  } catch (const Error& error) {
    checks.push_back(Check::failed("port", error.fault()));
  }
  return checks;
}

}  // namespace rdmascope::doctor
