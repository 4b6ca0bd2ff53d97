#pragma once

#include "hosts/agents.h"
#include "rounds/round_plan.h"
#include "rounds/tally.h"

namespace rdmascope {

// Every run is rounds of flows. A pair is one flow, the ports of --device all are one round, and a
// mesh is many.

/// Which flows there are, and who runs them.
struct Course {
  /// Set where this process runs the only flow itself, which then needs no agent and no barrier.
  std::function<RunResult()> run_here;
  Agents* agents = nullptr;
  /// For each endpoint.
  std::vector<uint32_t> agent_of;
  judge::Layout layout;
  /// The flows keep within each of these.
  Rails rails;
  result::MeshOptions options;
  judge::Rules rules;
  /// As Fieldwork has them.

  std::vector<bool> is_suspect;
  std::optional<uint32_t> label = 0;
  bool can_experiment = false;
  bool can_trace = false;
  /// What every flow must meet.
  std::span<const judge::Expectation> expectations;
  /// Its flows are those of one host's ports: few, each with a result of its own, and apt to slow
  /// each other.
  bool is_of_ports = false;
  /// How long agents have to report after a signal.
  Duration time_to_report{};
};

/// The endpoints of a job: pairs of ports, or a mesh.
class Cluster {
 public:
  virtual ~Cluster() = default;

  const Course& course() const { return course_; }

  /// Makes the course ready for a point. It may throw.
  virtual void begin(const Json& point) = 0;
  virtual agent::FlowOrder order_for(const Trial& trial) const = 0;
  virtual void trace(const Trials& /*trials*/, bool /*with_first_hop*/) {}
  /// False for one that no sound cluster would carry. It is no part of the pattern.
  virtual bool can_carry(Flow /*flow*/) const { return true; }
  /// Why a flow that the rails cut would fail.
  virtual Fault fault_of(Flow /*flow*/) const { return {}; }
  /// May cut more flows, so that a dead port does not cost each later round a timeout.
  virtual void recheck(const std::vector<Flow>& /*failed*/) {}
  virtual void end_first_runs(Tally& tally) = 0;
  /// Puts the tally and its judgement into words. It does not throw.
  virtual RunResult conclude(Tally& tally) = 0;

 protected:
  Course course_;
};

/// Measures one point: runs its rounds, runs again what looks bad, and has the flows judged. An
/// agent that is lost drops out, and the others go on. It does not throw.
RunResult conduct(Cluster& cluster, const Benchmark& benchmark, const Json& point,
                  Progress& progress, const Interrupt& interrupt);

}  // namespace rdmascope
