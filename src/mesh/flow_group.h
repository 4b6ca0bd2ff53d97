#pragma once

#include <thread>

#include "mesh/flow_context.h"

namespace rdmascope::mesh {

/// A flow, as its client sees it.
struct FlowOrder {
  Json parameters;
  /// Where its server listens, the management network first.
  std::vector<host::Address> addresses;
  uint64_t member_key = 0;
  bool needs_proof = false;
  /// Over TCP the first is null, and the others mean nothing.
  const KeptPort* own = nullptr;
  datapath::PortOffer peer;
  uint32_t peers_offer = 0;
  bool is_inside_a_host = false;
};

/// One member's flows of one round, each on a thread. They set up at once, and then wait for
/// start(). To end them early, it raises `interrupt`.
class FlowGroup {
 public:
  FlowGroup(const Benchmark& benchmark, std::vector<FlowOrder> orders, const FlowContext& context,
            Interrupt& interrupt);

  /// Until each flow waits for start(), or has failed.
  void await_ready(const Stop& stop) { await(ready_, stop); }
  /// For the root, once they are ready.
  Json failures_of_set_up() const;
  void start() { raise_event(started_.get()); }
  void await_finished(const Stop& stop) { await(finished_, stop); }
  /// In the order of the orders. Interrupts the flows that still run.
  std::vector<result::Result> take_results() {
    threads_.clear();
    return std::move(results_);
  }

 private:
  void run(size_t index, const std::stop_token& joined);
  Descriptor dial_server(const FlowOrder& order, Duration timeout, const Stop& stop) const;
  result::Result measure(const FlowOrder& order, const Stop& stop,
                         std::function<void()> start_barrier) const;
  void increment(std::atomic<size_t>& count);
  void await(const std::atomic<size_t>& count, const Stop& stop);

  const Benchmark& benchmark_;
  const std::vector<FlowOrder> orders_;
  const FlowContext& context_;
  Interrupt& interrupt_;
  std::vector<result::Result> results_;
  /// Each is written by its flow alone, before that counts as ready.
  std::vector<std::optional<Fault>> set_up_faults_;
  Descriptor started_ = make_event();
  Descriptor counted_ = make_event();
  std::atomic<size_t> ready_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace rdmascope::mesh
