#pragma once

#include "mesh/result_builder.h"

namespace rdmascope::mesh {

/// The root's half: leads the members through the rounds of each point. A member that is lost
/// drops out, and the others go on. Its destructor tells them all to leave.
class Coordinator {
 public:
  Coordinator(Membership& membership, const MeshOptions& options, Progress& progress,
              const Interrupt& interrupt)
      : membership_(membership), options_(options), progress_(progress), stop_(interrupt) {}
  ~Coordinator();

  /// It does not throw: what went wrong is in the result. `parameters` holds no local option.
  result::Result measure(const Benchmark& benchmark, const Json& parameters,
                         const std::vector<FlowBound>& bounds);
  /// Whether two endpoints are left, and no signal has come.
  bool can_go_on() const;

 private:
  /// The flows of a round, by the member that is their client.
  using FlowsByClient = std::map<uint32_t, std::vector<Flow>>;

  FlowsByClient assign(const std::vector<Flow>& flows, ResultBuilder& builder) const;
  Json describe(const std::vector<Flow>& flows) const;
  void look_again(const PatternRounds& schedule, uint32_t rounds, ResultBuilder& builder);
  void run_round(FlowsByClient assigned, ResultBuilder& builder);
  void collect(FlowsByClient& assigned, ResultBuilder& builder);
  void collect_after_abort(const FlowsByClient& assigned, ResultBuilder& builder);
  void collect_counters(ResultBuilder& builder);

  void tell(Member& member, std::string_view type, Json body = {});
  /// Nothing if the member is lost. Throws only when interrupted.
  std::optional<Json> await(Member& member, std::string_view type);
  void notice_losses();
  void lose(Member& member, Fault reason);

  Membership& membership_;
  const MeshOptions& options_;
  Progress& progress_;
  Stop stop_;
  Deadline next_loss_check_ = Deadline::after(0s);
};

}  // namespace rdmascope::mesh
