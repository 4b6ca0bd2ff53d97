#pragma once

#include "mesh/tally.h"

namespace rdmascope::mesh {

/// The root's half: leads the members through the rounds of each point. A member that is lost
/// drops out, and the others go on. Its end sends them all home.
class Coordinator {
 public:
  Coordinator(Roster& roster, const MeshOptions& options, Progress& progress,
              const Interrupt& interrupt)
      : roster_(roster), options_(options), progress_(progress), stop_(interrupt) {}
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  ~Coordinator();

  /// It does not throw: what went wrong is in the result. `parameters` holds no local option.
  result::Result measure(const Figure& figure, const Json& parameters);
  /// Whether two endpoints are left, and no signal has come.
  bool can_go_on() const;

 private:
  /// The flows of a round, by the member that is their client.
  using Orders = std::map<uint32_t, std::vector<Flow>>;

  Orders assign(const std::vector<Flow>& flows, Tally& tally) const;
  Json describe(const std::vector<Flow>& flows) const;
  void look_again(const Schedule& schedule, uint32_t rounds, Tally& tally);
  void run_round(Orders orders, Tally& tally);
  void collect(Orders& orders, Tally& tally);
  void salvage(const Orders& orders, Tally& tally);
  void collect_counters(Tally& tally);

  void tell(Member& member, std::string_view type, Json body = {});
  /// Nothing if the member is lost. Throws only when interrupted.
  std::optional<Json> await(Member& member, std::string_view type);
  void notice_losses();
  void lose(Member& member, Fault reason);

  Roster& roster_;
  const MeshOptions& options_;
  Progress& progress_;
  Stop stop_;
  Deadline next_roll_call_ = Deadline::after(0s);
};

}  // namespace rdmascope::mesh
