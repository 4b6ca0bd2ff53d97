#include "mesh/flow_group.h"

#include <fmt/format.h>

#include <csignal>

#include "diagnosis/explain.h"
#include "mesh/offer.h"

namespace rdmascope::mesh {
namespace {

/// A figure must never stand under the wrong port's name.
void check_server_device(const FlowOrder& order, Outcome& outcome) {
  const std::string used = offer_from(outcome.hosts.back().value("device", Json::object())).device;
  if (outcome.result.status != result::Status::ok || used == order.server_device) return;
  throw Error({.message = fmt::format("the server used {}, not {}", used, order.server_device),
               .cause = "it tells its ports apart by their IP addresses, and that one has none",
               .remedy = "start it with: rdmascope serve --device " + order.server_device});
}

}  // namespace

FlowGroup::FlowGroup(const Benchmark& benchmark, std::vector<FlowOrder> orders,
                     const control::Token& token, const AllowList& allowed, Interrupt& interrupt)
    : benchmark_(benchmark),
      orders_(std::move(orders)),
      token_(token),
      allowed_(allowed),
      interrupt_(interrupt),
      results_(orders_.size()) {
  try {
    for (size_t index = 0; index < orders_.size(); ++index) {
      threads_.emplace_back([this, index] { run(index); });
    }
  } catch (const std::exception&) {
    join();
    throw;
  }
}

FlowGroup::~FlowGroup() { join(); }

void FlowGroup::join() {
  if (finished_ < threads_.size()) interrupt_.raise(SIGTERM);
  threads_.clear();
}

std::vector<result::Result> FlowGroup::take_results() {
  join();
  return std::move(results_);
}

void FlowGroup::run(size_t index) {
  bool was_ready = false;
  try {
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

result::Result FlowGroup::measure(const FlowOrder& order,
                                  std::function<void()> start_barrier) const {
  if (!allowed_.allows(order.server)) {
    throw Error({.message = "this server may not reach " + order.server.host(),
                 .cause = "its operator says that " + allowed_.describe(),
                 .remedy = "add that host to: rdmascope serve --allow-mesh LIST"});
  }
  const auto server = control::open_channel({order.server.host(), order.server.port()}, token_,
                                            timeout_of(order.parameters), Stop(interrupt_));
  Progress unseen;
  Outcome outcome = run_as_client(benchmark_, order.parameters, {server.get()},
                                  {interrupt_, unseen, std::move(start_barrier)});
  check_server_device(order, outcome);
  return std::move(outcome.result);
}

void FlowGroup::increment(std::atomic<size_t>& count) {
  ++count;
  raise_event(counted_.get());
}

void FlowGroup::await(const std::atomic<size_t>& count, const Stop& stop) {
  // Each flow has deadlines of its own.
  for (clear_event(counted_.get()); count < orders_.size(); clear_event(counted_.get())) {
    stop.wait_for(counted_.get(), Deadline::after(1min));
  }
}

}  // namespace rdmascope::mesh
