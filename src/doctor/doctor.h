#pragma once

#include "diagnosis/explain.h"
#include "flow/benchmark.h"
#include "result/details.h"
#include "traffic/metrics.h"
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

struct Options {
  std::optional<Duration> duration;
  std::optional<uint32_t> flow_label;
  std::string gid_rule;
  bool no_gpus = false;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    table.duration("duration", duration, "also watch the ports' counters for this long")
        .at_least(nanoseconds(1ms));
    table.count("flow-label", flow_label, "try only the path of this flow label")
        .range(1, IB_GRH_FLOWLABEL_MASK);
    table.text(
        "gid-rule", "RULE", gid_rule,
        "choose every port's GID as NCCL does: by an index, or such as AF_INET,2,10.0.0.0/8");
    table.flag("no-gpus", no_gpus, "leave the checks of PCIe and GPUs out");
    path.describe(table);
    common.describe(table);
  }
};

/// Modules, device nodes, ports, the namespace, GIDs, ARP and the limits of this process. What is
/// wrong with one port among several is only a warning, unless `options` name it. `working` gets
/// the ports that can be used.
Checks check_host(const Options& options, std::vector<verbs::Port>* working = nullptr);
/// The part of that which needs the devices open. It gives those ports.
std::vector<verbs::Port> check_ports(const std::vector<verbs::Port>& ports,
                                     const verbs::PortOptions& options, Checks& checks);
/// PCIe links, and on a host with GPUs all that GPUDirect rests on. What is wrong is a warning,
/// since host memory may work all the same.
void check_pcie(const std::vector<verbs::Port>& ports, Checks& checks);
/// Counters and flow control; with --duration it watches them. It records each port.
Checks check_links(const std::vector<verbs::Port>& ports, const Options& options, const Stop& stop,
                   result::Result& result);
/// Adds what --expect can bound of a port. Of several, the worst counts.
void record_port(const verbs::Port& port, const host::Counters& reading, result::Result& result);

inline constexpr Metric kLargestMessageBytes{"largest_message_bytes", Unit::bytes};
inline constexpr Metric kPorts{"ports"};
inline constexpr Metric kLineRate{"line_rate_bits_per_second", Unit::bits_per_second};
inline constexpr Metric kMtu{"mtu_bytes", Unit::bytes};
inline constexpr Metric kFlaps{"flaps"};
inline constexpr Metric kLinkErrors{"link_errors"};
inline constexpr Metric kDelivered{"delivered_fraction", Unit::fraction, Merge::none, Better::more};

inline const result::Declaration kDeclared{
    .metrics = {&kLargestMessageBytes, &kPorts, &kLineRate, &kMtu, &kFlaps, &kLinkErrors,
                &kMessages, &traffic::kLost, &kDelivered},
    .mesh = result::MatrixCell{&kDelivered, "share of the probes that arrived"},
    .bounds_counters = true};

/// Checks this host and, if the session has a peer, the way to it. It measures nothing: its
/// findings are the result's `details.checks`, and those that failed are its errors too. As a
/// mesh's flow it only probes one path.
extern const Benchmark kBenchmark;

/// Completes the result of a run that ended before it had a control channel.
void diagnose_without_peer(result::Result& result);

}  // namespace rdmascope::doctor
