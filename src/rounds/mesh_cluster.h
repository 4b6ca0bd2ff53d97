#pragma once

#include "hosts/membership.h"
#include "rounds/conductor.h"

namespace rdmascope {

/// A benchmark's job, as a mesh runs it.
struct MeshJob {
  /// Throws a usage error for a job that no mesh can run. `devices` is the mesh's --device.
  MeshJob(Job job, const options::Settings& settings, const std::string& devices);

  const Benchmark* benchmark;
  result::MeshOptions options;
  std::optional<fabric::Topology> topology;
  std::vector<host::ListedHost> suspects;
  /// Without the options that are local to a host, which stand apart.
  std::vector<Json> points;
  Json local_parameters = Json::object();
  RootSettings root;
};

/// Those that every benchmark has for its host. A rank takes them from its own command line; a
/// server has its own. The root chooses each flow's peer device.
options::Description rank_options();

/// The members of a mesh, their ports and their rails. Its destructor tells them all to leave.
class MeshCluster : public Cluster {
 public:
  /// Throws for a name in --device that none of the members has.
  MeshCluster(const MeshJob& job, std::span<const judge::Expectation> expectations,
              std::vector<Member> members, Progress& progress, const Interrupt& interrupt);

  std::vector<host::Facts> hosts() const { return membership_.hosts(); }

  void begin(const Json& point) override;
  agent::FlowOrder order_for(const Trial& trial) const override;
  void trace(const Trials& trials, bool with_first_hop) override;
  bool can_carry(Flow flow) const override;
  Fault fault_of(Flow flow) const override;
  void recheck(const std::vector<Flow>& failed) override;
  void end_first_runs(Tally& tally) override;
  RunResult conclude(Tally& tally) override;

 private:
  void open_ports();
  void find_rails(Duration longest_wait);
  void lay_out();
  void set_rules();
  void count_events();
  std::optional<Duration> time_to_watch() const;
  void watch_counters();
  void count_routers(const Trials& trials);
  std::vector<ProbeOutcome> probe(const std::vector<PairToProbe>& pairs, Duration wait);

  const MeshJob& job_;
  Progress& progress_;
  const Interrupt& interrupt_;
  Membership membership_;
  Agents agents_;
  Json point_;
  bool has_opened_ports_ = false;
  PortOffers ports_;  // of each endpoint
  /// By endpoint, as its member explained its first probe that went unanswered.
  std::map<uint32_t, Fault> probe_faults_;
  /// By pair of endpoints, the lower first.
  std::map<Flow, std::optional<uint8_t>> routers_;
  /// By rail: whether its ports are RoCE, and in several subnets.
  std::vector<bool> may_have_routers_;
  /// The endpoints that --topology does not have.
  std::vector<std::string> unplaced_;
  /// A flow has this many QPs, as far as the root knows.
  uint64_t qps_ = 1;
  /// Of this point, by member.
  std::map<uint32_t, agent::EventCounts> events_;
};

}  // namespace rdmascope
