#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

#include "judge/findings.h"

namespace rdmascope {

/// Hosts, their ports, and the switches that the cables lead to.
class SimulatedCluster {
 public:
  struct Port {
    std::string device;
    /// Ports reach each other if this is the same, and not empty.
    std::string plugged_into;
    std::string subnet;  // "none" for a port without an address
    double line_rate = 400e9;
    verbs::Fabric fabric = verbs::Fabric::roce;
  };

  /// Host h has mlx5_r in switch r. With `has_subnets`, each rail is one.
  SimulatedCluster(uint32_t host_count, uint32_t rails, bool has_subnets) : hosts(host_count) {
    for (std::vector<Port>& ports : hosts) {
      for (uint32_t rail = 0; rail < rails; ++rail) {
        ports.push_back({fmt::format("mlx5_{}", rail), std::to_string(rail),
                         has_subnets ? fmt::format("10.{}.0.0/16", rail) : ""});
      }
    }
  }

  /// Finds the rails. What they and the ports show is in `findings` and `result`.
  Rails discover() {
    const Membership membership(members());
    ports_.clear();
    for (uint32_t endpoint = 0; endpoint < membership.endpoints.size(); ++endpoint) {
      ports_.push_back(membership.offer_of(endpoint));
    }
    Rails rails = discover_rails(ports_, prober(), 5s);
    findings.clear();
    for (const result::Finding& finding :
         judge::find_faults_of_the_setup(membership, rails, result)) {
      findings.push_back(finding.fault.message);
      remedy = finding.fault.remedy;
    }
    return rails;
  }
  void recheck(Rails& rails, const std::vector<Flow>& failed) {
    recheck_rails(rails, ports_, failed, prober());
  }

  std::vector<std::vector<Port>> hosts;
  std::map<uint32_t, DownPorts> down;
  /// By default "node", and then its number.
  std::map<uint32_t, std::string> names;
  /// As the remedy of the last finding has it.
  std::string remedy;
  /// Whether routes lead from each subnet to the others.
  bool is_routed = false;
  std::vector<std::string> findings;
  result::Result result;
  uint32_t probe_rounds = 0;
  Duration waited{};

 private:
  std::vector<Member> members() {
    std::vector<Member> all(hosts.size());
    for (uint32_t host = 0; host < hosts.size(); ++host) {
      all[host].survey.machine = all[host].facts.name = all[host].host =
          names.emplace(host, "node").first->second + std::to_string(host);
      all[host].survey.down = down[host];
      for (const Port& port : hosts[host]) {
        all[host].survey.offers.push_back(
            {.port = port.device + ":1",
             .fabric = port.fabric,
             .line_rate = port.line_rate,
             .address = port.subnet == "none" ? host::Address::parse("fe80::1") : std::nullopt,
             .subnet = port.subnet});
      }
    }
    return all;
  }

  const Port& port_of(uint32_t endpoint) const {
    const std::vector<Port>& ports = hosts[ports_[endpoint].host];
    return *std::ranges::find(ports, ports_[endpoint].device(), &Port::device);
  }

  RunProbes prober() {
    return [this](const std::vector<PairToProbe>& probes, Duration wait) {
      ++probe_rounds;
      std::vector<ProbeOutcome> outcomes;
      std::map<uint32_t, size_t> load;
      bool waits = false;
      for (const auto [one, other, ignores_routes] : probes) {
        EXPECT_LE(std::max(++load[one], ++load[other]), kMostProbesOfAPort);
        const bool is_sent =
            is_routed || ignores_routes || port_of(one).subnet == port_of(other).subnet;
        const std::string& plug = port_of(one).plugged_into;
        outcomes.push_back({is_sent && !plug.empty() && plug == port_of(other).plugged_into, 1ms});
        waits |= is_sent && !outcomes.back().has_passed;
      }
      if (waits) waited += wait;
      return outcomes;
    };
  }

  PortOffers ports_;
};

}  // namespace rdmascope
