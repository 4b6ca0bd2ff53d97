#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "benchmarks/startup/trial_setup.h"
#include "cm/link.h"
#include "memory/buffer.h"
#include "profile/profiler.h"
#include "wire/frame.h"

namespace rdmascope::benchmarks::startup {

struct Readings {
  struct Item {
    std::string name;
    uint64_t time_ns = 0;
    /// By the system's clock, which all processes share; 0 for an item that was timed elsewhere.
    uint64_t start = 0;
    FIELDS(name, time_ns, start)
  };

  uint64_t total_ns = 0;
  uint64_t earlier_ns = 0;
  uint32_t thread = 0;
  std::vector<Item> items;
  MESSAGE("readings", total_ns, earlier_ns, thread, items)
};

/// Times the items of one trial, and the whole by readings of its own, so that whatever falls
/// between the items shows as a difference.
class Stopwatch {
 public:
  Stopwatch() { items_.reserve(32); }

  /// Starts the whole, or starts it again: the items so far count only toward `earlier_ns`.
  void start() {
    earlier_ = items_.size();
    excluded_ = 0;
    start_ = Clock::now();
  }
  void stop() { total_ = Clock::now() - start_ - excluded_; }

  template <typename Work>
  void time(const char* item, const Work& work) {
    const uint64_t start = Clock::now();
    work();
    items_.push_back({item, start, Clock::now() - start});
  }
  /// For the tool's own work, which a program would not do. The peer must be idle meanwhile.
  template <typename Work>
  void exclude(const Work& work) {
    const uint64_t start = Clock::now();
    work();
    excluded_ += Clock::now() - start;
  }
  /// Counts an item that was timed elsewhere, during an excluded stretch.
  void include(const char* item, uint64_t nanoseconds) {
    excluded_ -= nanoseconds;
    items_.push_back({item, 0, nanoseconds});
  }

  Readings readings() const {
    const Clock::SystemPair now = Clock::beside_system();
    Readings all{.total_ns = total_, .thread = profile::Profiler::this_thread()};
    for (size_t index = 0; index < items_.size(); ++index) {
      const auto& [name, start, nanoseconds] = items_[index];
      if (index < earlier_) {
        all.earlier_ns += nanoseconds;
      } else {
        all.items.push_back({name, nanoseconds, start == 0 ? 0 : start - now.own + now.system});
      }
    }
    return all;
  }

 private:
  struct Item {
    const char* name;
    uint64_t start;
    uint64_t nanoseconds;
  };

  std::vector<Item> items_;
  size_t earlier_ = 0;
  uint64_t start_ = 0;
  uint64_t excluded_ = 0;
  uint64_t total_ = 0;
};

/// What one end needs before it can have a queue pair, and then the source of its queue pairs.
class Resources : public cm::QpSupplier {
 public:
  /// Touches no device yet. The memory is resident, as a program's would be.
  Resources(uint64_t bytes, uint32_t queue_depth, const verbs::Port& port, const Stop& stop,
            const memory::Options& memory = {});

  /// Lists and opens the device, and makes the PD, the MR and the CQ: an item each.
  void acquire(const std::string& device, Stopwatch& stopwatch);
  ibv_context& context() const { return *context_; }
  verbs::Qp create_qp() const;

  ibv_qp* create(size_t /*slot*/, rdma_cm_id& /*id*/) override { return create_qp().release(); }
  int destroy(size_t /*slot*/, ibv_qp& qp) override { return ibv_destroy_qp(&qp); }
  /// Posts the receive for the first message, or for an answer that a program would expect.
  void initialised(size_t slot, ibv_qp& qp) override;

  /// On iWARP each end tells the other where its memory is.
  std::string_view private_data(size_t slot) override;
  void on_event(size_t slot, const cm::Event& event) override;

  /// For the QP that was initialised last. A program would have built its request beforehand.
  void prepare_send(TrialNumber number, const datapath::Destination& to);
  /// Returns once it has landed at the peer.
  void send(Duration timeout);
  TrialNumber receive(Duration timeout);

 private:
  uint32_t send_depth() const { return std::max(queue_depth_, reads_back_ ? 2U : 1U); }
  datapath::Slots slots() const { return {buffer_.data(), 0, region_->lkey}; }

  const Stop& stop_;
  uint32_t queue_depth_;
  const datapath::Transport& transport_;
  /// An iWARP SEND may complete once TCP has taken it, so a READ follows, which cannot overtake it.
  bool reads_back_;
  memory::Options memory_;
  memory::NoScatterToCqe no_scatter_;
  memory::Buffer buffer_;
  verbs::DeviceList devices_;
  verbs::Context context_;
  verbs::Pd pd_;
  verbs::Mr region_;
  std::optional<datapath::CompletionQueues> completions_;
  ibv_qp* qp_ = nullptr;
  std::optional<datapath::Sender> sender_;
  std::optional<datapath::Sender> reader_;
  std::string own_memory_;
  datapath::Destination peer_memory_;
};

}  // namespace rdmascope::benchmarks::startup
