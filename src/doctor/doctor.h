#pragma once

#include "diagnosis/explain.h"
#include "flow/benchmark.h"
#include "result/details.h"
#include "verbs/fabric_options.h"
#include "verbs/port.h"

namespace rdmascope::doctor {

using result::Health;

/// One thing that was looked at. Whatever its status, the fault's message says what was found.
struct Check {
  std::string name;
  Health status = Health::ok;
  Fault fault;
  FIELDS(name, status, fault)

  static Check passed(std::string name, std::string finding, std::string advice = "") {
    return {
        std::move(name), Health::ok, {.message = std::move(finding), .remedy = std::move(advice)}};
  }

  static Check warned(std::string name, std::string finding, std::string remedy) {
    return {std::move(name),
            Health::warning,
            {.message = std::move(finding), .remedy = std::move(remedy)}};
  }

  static Check skipped(std::string name, std::string why) {
    return {std::move(name), Health::skipped, {.message = std::move(why)}};
  }

  /// It could not be looked at, so it is neither sound nor broken.
  static Check unknown(std::string name, std::string why, std::string remedy = "") {
    return {
        std::move(name), Health::unknown, {.message = std::move(why), .remedy = std::move(remedy)}};
  }

  /// With the diagnosis that a benchmark would give.
  static Check failed(std::string name, Fault fault) {
    return {std::move(name), Health::failed, diagnosis::explain(std::move(fault))};
  }
};

using Checks = std::vector<Check>;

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

inline constexpr Metric kLargestMessageBytes{"largest_message_bytes", Unit::bytes};

inline const result::Declaration kDeclared{.metrics = {&kLargestMessageBytes}};

struct Options {
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    path.describe(table);
    common.describe(table);
  }
};

/// Checks this host and, if the session has a peer, the way to it. It measures nothing: its
/// findings are the result's `details.checks`, and those that failed are its errors too.
extern const Benchmark kBenchmark;

/// Completes the result of a run that ended before it had a control channel.
void diagnose_without_peer(result::Result& result);

}  // namespace rdmascope::doctor
