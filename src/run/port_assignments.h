#pragma once

#include "run/port_process.h"

namespace rdmascope {

/// The ports that a list such as "all" comes to.
struct PortAssignments {
  std::vector<PortProcess::Assignment> ports;
  /// Why a port that the list allows is left out: an error if the list names it.
  std::vector<std::string> warnings;
  std::vector<std::string> errors;
};

/// With a server, the pairs that reach each other; otherwise this host's ports, with those that
/// are down, which then fail. Throws if it cannot tell.
PortAssignments assign_ports(const Benchmark& benchmark, const Json& point, Servers& servers,
                             const Interrupt& interrupt, Progress& progress);

/// Divides `offered[i]`, the CPUs that port i may use, so that ports with the same list share none
/// while there are enough.
std::vector<host::CpuList> divide_cpus(const std::vector<host::CpuList>& offered);

/// Gives each port a part of `pinned`, or without those, of its device's NUMA node.
void assign_cpus(std::vector<PortProcess::Assignment>& ports, const host::CpuList& pinned);

}  // namespace rdmascope
