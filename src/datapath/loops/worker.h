#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/deadline.h"
#include "datapath/loops/live_counts.h"
#include "datapath/loops/pace.h"
#include "datapath/loops/pass.h"
#include "datapath/loops/waiter.h"
#include "datapath/pattern.h"
#include "datapath/qp_group.h"
#include "stats/inference.h"

namespace rdmascope::datapath {

/// Tells a client's workers when to stop: once each knows its own mean well enough, or one has seen
/// that the run began with a warm-up.
class PrecisionGoal {
 public:
  /// Long enough for what a busy host or a shared link does a few times a second.
  static constexpr Duration kShortestRun = 250ms;

  /// `wanted` is a fraction. A warm-up is looked for only in the first `warm_up_limit`. What has
  /// been `dropped` as one may come again, so the rest must last twice as long.
  PrecisionGoal(double wanted, size_t workers, Duration warm_up_limit, Duration dropped = 0ns)
      : wanted_(wanted),
        shortest_(std::max<Duration>(kShortestRun, 2 * dropped)),
        warm_up_limit_(warm_up_limit),
        estimates_(workers),
        unsure_(workers) {}

  /// Only that worker calls it. True once the pass should end.
  bool add(size_t worker, uint64_t time_ns, uint64_t messages) {
    Estimate& estimate = estimates_[worker];
    if (is_over()) return true;
    if (estimate.means.add(time_ns, messages)) [[unlikely]] {
      judge(estimate);
    }
    return false;
  }
  bool is_over() const { return is_over_.load(std::memory_order_relaxed); }

  // Between passes.
  bool has_found_warm_up() const { return has_found_warm_up_; }
  /// Of the least sure worker, which bounds that of their sum.
  std::optional<double> reached() const;

 private:
  struct alignas(64) Estimate {
    stats::BatchMeans means{nanoseconds(kShortestRun) / 256};
    /// As last judged, if that met the goal.
    std::optional<double> reached;
  };

  void judge(Estimate& estimate);

  double wanted_;
  Duration shortest_;
  Duration warm_up_limit_;
  std::vector<Estimate> estimates_;
  std::atomic<size_t> unsure_;
  std::atomic<bool> has_found_warm_up_ = false;
  std::atomic<bool> is_over_ = false;
};

/// From one reading of the Clock to another. It is empty until it covers something.
struct Window {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;

  void cover(const Window& other) {
    start = std::min(start, other.start);
    end = std::max(end, other.end);
  }
  uint64_t length() const { return end > start ? end - start : 0; }
};

/// One thread's part in each pass. A subclass supplies the loop.
class alignas(64) Worker {
 public:
  struct Setting {
    QpGroup& group;
    Waiter::Method method;
    Duration timeout;
    bool is_software_device;
    /// Told of the messages that count, many at a time.
    std::function<void(uint64_t)> progress;
    /// Optional: where the measured messages are counted as they come.
    LiveCounts* live = nullptr;
  };

  explicit Worker(const Setting& setting);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  /// Before the clock starts: fills the slots that this end is the source of.
  void prepare(const Pass& pass);
  /// Drops what the measured passes have found, but for damage.
  virtual void start_over();
  /// Optional: `goal` ends its measured passes. This worker has that place among the goal's.
  void pursue(PrecisionGoal* goal, size_t place) {
    pursued_ = goal;
    place_in_goal_ = place;
  }
  /// One that leads calls state.finish_sending() once its messages have completed.
  virtual void run(PassState& state) = 0;
  /// Once both ends have finished sending: checks the slots that no completion announced.
  void conclude(const PassState& state);

  /// With flow control: reads back on every QP, and returns once all that was posted has landed.
  void read_back();

  /// Of the last pass, even one that failed.
  const Window& sending() const { return sending_; }
  const Window& receiving() const { return receiving_; }
  const Verifier& verifier() const { return verifier_; }

 protected:
  /// Throws if any of them failed.
  std::span<const ibv_wc> poll() {
    const auto found = group_.completions().poll(completions_);
    for (const ibv_wc& completion : found) require_success(completion, found);
    return found;
  }
  void require_success(const ibv_wc& completion, std::span<const ibv_wc> among) {
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      group_.throw_failure({&completion, among.data() + among.size()});
    }
  }
  /// Idles once, and throws when `awaited` is overdue.
  void await(const char* awaited, uint64_t wake_at = UINT64_MAX) {
    if (waiter_.idle(wake_at) > silence_limit_) [[unlikely]] {
      throw_silence(awaited);
    }
  }
  [[noreturn]] void throw_silence(const char* awaited) const;

  /// Starts `pace_`, or takes it up where the last pass of this condition left it.
  void resume_pace(const Pass& pass, uint64_t start) { pace_.move_start(start - pass.earlier_ns); }
  /// When a pass that began at `start` must stop sending.
  static uint64_t deadline_of(const Pass& pass, uint64_t start) {
    return pass.duration > 0ns ? start + nanoseconds(pass.duration) : UINT64_MAX;
  }
  /// Of this end's message with that number, and of the peer's.
  std::span<std::byte> own_bytes(const QpState& qp, uint64_t number, uint64_t slot = 0) const {
    return {qp.own_data(number, slot), work_.message(side_, number).size};
  }
  std::span<std::byte> target_bytes(const QpState& qp, uint64_t number, uint64_t slot = 0) const {
    return {qp.target_data(number, slot), work_.message(other(side_), number).size};
  }
  /// The next marker in a working set comes elsewhere, so this one is wiped for the next lap.
  static void take_marker(QpState& qp, std::byte& place, uint8_t marker) {
    if (qp.target_walk) {
      place = std::byte{0};
    } else {
      qp.last_marker = marker;
    }
  }
  void check_received(const QpState& qp, const ibv_wc& completion, uint64_t number, uint64_t slot);
  /// Checks a receive's message and posts it again. If the workload checks later, that waits for
  /// the end of the pass, or until the QP has no other receive.
  void check_and_repost(QpState& qp, const ibv_wc& completion, uint64_t number, uint64_t slot);
  void repost(QpState& qp, const ibv_wc& completion);
  MessageId own_message(const QpState& qp, uint64_t number) const {
    return {side_, qp.index, number};
  }
  MessageId peers_message(const QpState& qp, uint64_t number) const {
    return {other(side_), qp.index, number};
  }
  static uint8_t read_marker(const std::byte* marker) {
    return __atomic_load_n(reinterpret_cast<const uint8_t*>(marker), __ATOMIC_ACQUIRE);
  }

  const Stop& stop_;
  const Workload& work_;
  const Side side_;
  QpGroup& group_;
  const std::span<QpState> qps_;
  Waiter waiter_;
  const std::function<void(uint64_t)> progress_;
  const Duration timeout_;
  /// What a slow link needs for the bytes behind one completion.
  const Duration transfer_time_;
  /// --timeout, or that if it is longer.
  const Duration silence_limit_;
  /// This thread's share of --rate. A warm-up is not paced.
  Pace pace_;
  /// These two are null in a warm-up, and in a run without them.
  LiveCounts* live_ = nullptr;
  PrecisionGoal* goal_ = nullptr;
  size_t place_in_goal_ = 0;
  Verifier verifier_;
  Window sending_;
  Window receiving_;
  std::array<ibv_wc, 32> completions_{};

 private:
  struct Unchecked {
    QpState* qp;
    ibv_wc completion;
    uint64_t number;
    uint64_t slot;
  };

  void check_unchecked();
  void fill_slots(const QpState& qp, uint64_t count);
  void check_own_slots(const QpState& qp);
  void check_target_slots(const QpState& qp, uint64_t count);

  LiveCounts* const watched_;
  PrecisionGoal* pursued_ = nullptr;
  std::array<Pace, kConditions> paces_;
  std::vector<Unchecked> unchecked_;
};

}  // namespace rdmascope::datapath
