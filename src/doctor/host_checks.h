#pragma once

#include "doctor/check.h"
#include "verbs/fabric_options.h"
#include "verbs/port.h"

namespace rdmascope::doctor {

/// Modules, device nodes, ports, the namespace, GIDs and ARP. What is wrong with one port among
/// several is only a warning, unless `options` name it.
Checks check_devices(const verbs::PortOptions& options);
/// The part of that which needs the devices open.
void check_ports(const std::vector<verbs::Port>& ports, const verbs::PortOptions& options,
                 Checks& checks);
/// PCIe links, and on a host with GPUs all that GPUDirect rests on. What is wrong is a warning,
/// since host memory may work all the same.
void check_pcie(const std::vector<verbs::Port>& ports, Checks& checks);
/// Locked memory, the rdma cgroup, open files, huge pages and the CPU governor.
Checks check_limits();

inline Checks check_host(const verbs::PortOptions& options) {
  Checks checks = check_devices(options);
  for (Check& check : check_limits()) checks.push_back(std::move(check));
  return checks;
}

}  // namespace rdmascope::doctor
