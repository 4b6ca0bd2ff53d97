#pragma once

#include <thread>

#include "mesh/allow_list.h"
#include "run/run.h"

namespace rdmascope::mesh {

/// A flow, as its client sees it.
struct FlowOrder {
  Json parameters;
  host::Address server;
  /// The port that the server must turn out to use; empty over TCP.
  std::string server_device;
};

/// One member's flows of one round, each on a thread. They set up at once, and then wait for
/// start(). To end them early, it raises `interrupt`.
class FlowGroup {
 public:
  FlowGroup(const Benchmark& benchmark, std::vector<FlowOrder> orders, const control::Token& token,
            const AllowList& allowed, Interrupt& interrupt);
  ~FlowGroup();

  /// Until each flow waits for start(), or has failed.
  void await_ready(const Stop& stop) { await(ready_, stop); }
  void start() { raise_event(started_.get()); }
  void await_finished(const Stop& stop) { await(finished_, stop); }
  /// In the order of the orders. Interrupts the flows that still run.
  std::vector<result::Result> take_results();

 private:
  void run(size_t index);
  result::Result measure(const FlowOrder& order, std::function<void()> start_barrier) const;
  void await(const std::atomic<size_t>& count, const Stop& stop);
  void increment(std::atomic<size_t>& count);
  void join();

  const Benchmark& benchmark_;
  const std::vector<FlowOrder> orders_;
  const control::Token& token_;
  const AllowList& allowed_;
  Interrupt& interrupt_;
  std::vector<result::Result> results_;
  Descriptor started_ = make_event();
  Descriptor counted_ = make_event();
  std::atomic<size_t> ready_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace rdmascope::mesh
