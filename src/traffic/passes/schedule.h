#pragma once

#include "traffic/plan.h"
#include "traffic/queues/send_window.h"

namespace rdmascope::traffic {

enum class Condition { warm_up, quiet, churn };
constexpr size_t kConditions = 3;

/// A stretch of traffic that both ends start together and finish before the next.
struct Pass {
  Condition condition = Condition::quiet;
  /// To each peer, over all QPs. It ends with these, or with its duration if that is not 0.
  uint64_t messages = SendWindow::kEndless;
  Duration duration{};
  /// How long this condition has been measured before.
  uint64_t earlier_ns = 0;

  /// The messages of the QP with this index.
  uint64_t share(size_t index, size_t qps) const {
    return messages == SendWindow::kEndless ? messages : host::share_of(messages, index, qps);
  }
  Json to_json() const;
  /// Throws unless it is a pass that the plan could have.
  static Pass from_json(const Json& sent, const Plan& plan);
};

/// Cuts a run into passes: a warm-up, then the measurement. With churn, the two conditions each
/// get the whole amount, in slices that alternate so that drift favours neither.
class Schedule {
 public:
  explicit Schedule(const Plan& plan);

  /// Nothing when the run is over. Call measured() before asking for another.
  std::optional<Pass> next();
  /// The last pass took this long.
  void measured(uint64_t window_ns);

 private:
  struct Slice {
    Condition condition;
    uint64_t messages;
    Duration duration;
  };

  uint64_t most_in_a_pass_;
  std::vector<Slice> slices_;  // the next one last
  Pass last_;
  std::array<uint64_t, kConditions> elapsed_ns_{};
};

}  // namespace rdmascope::traffic
