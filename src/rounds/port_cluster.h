#pragma once

#include "flow/servers.h"
#include "host/process.h"
#include "hosts/agents.h"
#include "rounds/conductor.h"
#include "rounds/tally.h"

namespace rdmascope {

/// The ports that a list such as "all" comes to.
struct PortList {
  std::vector<PortPair> pairs;
  /// Why a port that the list allows is left out: an error if it should work.
  std::vector<std::string> warnings;
  std::vector<Fault> errors;
};

/// With a server, the pairs that reach each other; otherwise this host's ports, with those that
/// are down, which then fail. Throws if it cannot tell.
PortList list_ports(const Benchmark& benchmark, const Json& point, Servers& servers,
                    const Interrupt& interrupt, Progress& progress);

/// One result for ports that ran at once: their counts added, their samples merged, and their rates
/// over the time from the first start to the last end. It has no rate unless every port's span
/// fills over half of that time, since only then did they surely overlap.
RunResult total_of_ports(const Benchmark& benchmark, const Json& point,
                         std::span<const PortPair> pairs, std::span<const RunResult> runs);

/// This host's side of a job against its servers: a flow for each pair of ports, from endpoint 2i
/// to 2i + 1. A pair without a device chooses its ports itself.
class PortCluster : public Cluster {
 public:
  /// With `forks`, each pair has a process of its own; otherwise the only one runs in this. With
  /// `lists_ports`, even the result of one has `details.ports`.
  PortCluster(const Benchmark& benchmark, Servers& servers, std::vector<PortPair> pairs,
              bool lists_ports, const host::ForkServer* forks, Duration timeout, Progress& progress,
              const Interrupt& interrupt);

  void begin(const Json& point) override;
  agent::FlowOrder order_for(const Trial& trial) const override;
  void end_first_runs(Tally& tally) override;
  RunResult conclude(Tally& tally) override;

 private:
  Json point_of(size_t pair) const;
  RunResult take_run_of(size_t pair, Tally& tally);

  const Benchmark& benchmark_;
  const std::vector<PortPair> pairs_;
  const bool lists_ports_;
  Progress& progress_;
  std::vector<Member> members_;
  Agents agents_;
  Json point_;
  /// By pair: after errors that end its job, each later point has the same, at once.
  std::map<size_t, std::vector<Fault>> final_errors_;
};

}  // namespace rdmascope
