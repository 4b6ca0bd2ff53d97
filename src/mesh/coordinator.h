#pragma once

#include "mesh/probe_rounds.h"
#include "mesh/result_builder.h"

namespace rdmascope::mesh {

/// The root's half: leads the members through the rounds of each point. A member that is lost
/// drops out, and the others go on. Its destructor tells them all to leave.
class Coordinator {
 public:
  Coordinator(Membership& membership, const MeshOptions& options, Progress& progress,
              const Interrupt& interrupt)
      : membership_(membership), options_(options), progress_(progress), stop_(interrupt) {}

  /// It does not throw: what went wrong is in the result. `parameters` holds no local option.
  result::Result measure(const Benchmark& benchmark, const Json& parameters,
                         const std::vector<FlowBound>& bounds);
  /// Whether two endpoints are left, and no signal has come.
  bool can_go_on() const;

 private:
  /// The flows of a round, by the member that is their client.
  using FlowsByClient = std::map<uint32_t, std::vector<Flow>>;

  void prepare(const Json& parameters);
  RunProbes probe_runner();
  void run_pattern(ResultBuilder& builder);
  void run_screen(ResultBuilder& builder);
  void run_round(std::vector<Flow> flows, ResultBuilder& builder);
  std::vector<Flow> try_round(FlowsByClient assigned, ResultBuilder& builder);
  FlowsByClient assign(const std::vector<Flow>& flows, ResultBuilder& builder) const;
  Json describe(const std::vector<Flow>& flows) const;
  std::map<Flow, Fault> set_up(const FlowsByClient& assigned);
  Duration start(const FlowsByClient& assigned, bool is_called_off);
  void collect(FlowsByClient& assigned, ResultBuilder& builder);
  void collect_after_abort(const FlowsByClient& assigned, ResultBuilder& builder);
  void collect_counters(ResultBuilder& builder);

  Membership& membership_;
  const MeshOptions& options_;
  Progress& progress_;
  Stop stop_;
  MemberChannels channels_{membership_.members, progress_, stop_};
  ProbeRounds probes_{membership_, channels_};
  Duration timeout_{};
  bool has_opened_ports_ = false;
  std::vector<RailPort> ports_;
  Rails rails_;
  /// Those of the last round that ran, and failed.
  std::vector<Flow> failed_;
};

}  // namespace rdmascope::mesh
