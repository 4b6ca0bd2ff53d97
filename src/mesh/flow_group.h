#pragma once

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "diagnosis/explain.h"
#include "mesh/agent.h"
#include "mesh/offer.h"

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
  FlowGroup(const Benchmark& benchmark, std::vector<FlowOrder> orders,
            const AgentSettings& settings, Interrupt& interrupt)
      : benchmark_(benchmark),
        orders_(std::move(orders)),
        settings_(settings),
        interrupt_(interrupt),
        results_(orders_.size()) {
    for (size_t index = 0; index < orders_.size(); ++index) {
      threads_.emplace_back([this, index](const std::stop_token& joined) { run(index, joined); });
    }
  }

  /// Until each flow waits for start(), or has failed.
  void await_ready(const Stop& stop) { await(ready_, stop); }
  void start() { raise_event(started_.get()); }
  void await_finished(const Stop& stop) { await(finished_, stop); }
  /// In the order of the orders. Interrupts the flows that still run.
  std::vector<result::Result> take_results() {
    threads_.clear();
    return std::move(results_);
  }

 private:
  void run(size_t index, const std::stop_token& joined) {
    bool was_ready = false;
    try {
      // Joining a flow that still runs ends them all.
      const std::stop_callback end_flows(joined, [this] { interrupt_.raise(SIGTERM); });
      const Stop stop(interrupt_);
      results_[index] = measure(orders_[index], [&] {
        was_ready = true;
        increment(ready_);
        // The root's heartbeat bounds this: when it ends, the agent interrupts its flows.
        while (!stop.wait_for(started_.get(), Deadline::after(1min))) continue;
      });
    } catch (const std::exception&) {
      Fault fault = current_fault();
      fault.side = "client";
      if (fault.step.empty()) fault = control_fault(fault);
      results_[index].add_error(diagnosis::explain(std::move(fault)));
    }
    if (!was_ready) increment(ready_);
    increment(finished_);
  }

  result::Result measure(const FlowOrder& order, std::function<void()> start_barrier) const {
    if (!settings_.allowed.allows(order.server)) {
      throw Error({.message = "this server may not reach " + order.server.host(),
                   .cause = "its operator says that " + settings_.allowed.describe(),
                   .remedy = "add that host to: rdmascope serve --allow-mesh LIST"});
    }
    const auto server =
        control::open_channel({order.server.host(), order.server.port()}, settings_.token,
                              timeout_of(order.parameters), Stop(interrupt_));
    Progress unseen;
    Outcome outcome = run_as_client(benchmark_, order.parameters, {server.get()},
                                    {interrupt_, unseen, std::move(start_barrier)});
    check_server_device(order, outcome);
    return std::move(outcome.result);
  }

  /// A figure must never stand under the wrong port's name.
  static void check_server_device(const FlowOrder& order, Outcome& outcome) {
    const std::string used =
        offer_from(outcome.hosts.back().value("device", Json::object())).device;
    if (outcome.result.status != result::Status::ok || used == order.server_device) return;
    throw Error({.message = fmt::format("the server used {}, not {}", used, order.server_device),
                 .cause = "it tells its ports apart by their IP addresses, and that one has none",
                 .remedy = "start it with: rdmascope serve --device " + order.server_device});
  }

  void increment(std::atomic<size_t>& count) {
    ++count;
    raise_event(counted_.get());
  }

  void await(const std::atomic<size_t>& count, const Stop& stop) {
    // Each flow has deadlines of its own.
    for (clear_event(counted_.get()); count < orders_.size(); clear_event(counted_.get())) {
      stop.wait_for(counted_.get(), Deadline::after(1min));
    }
  }

  const Benchmark& benchmark_;
  const std::vector<FlowOrder> orders_;
  const AgentSettings& settings_;
  Interrupt& interrupt_;
  std::vector<result::Result> results_;
  Descriptor started_ = make_event();
  Descriptor counted_ = make_event();
  std::atomic<size_t> ready_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace rdmascope::mesh
