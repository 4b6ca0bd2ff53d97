#include "agent/round.h"

#include <csignal>

#include "benchmarks/bandwidth.h"
#include "benchmarks/list.h"
#include "diagnosis/explain.h"
#include "flow/servers.h"

namespace rdmascope::agent {
namespace {

/// One agent's flows of one round. They set up at once, and then wait for start().
class FlowGroup {
 public:
  /// To end them early, it raises `interrupt`.
  FlowGroup(const std::vector<RunFlow>& flows, Interrupt& interrupt)
      : flows_(flows), interrupt_(interrupt), results_(flows.size()), set_up_faults_(flows.size()) {
    for (size_t index = 0; index < flows.size(); ++index)
      threads_.emplace_back([this, index](const std::stop_token& joined) { run(index, joined); });
  }

  RoundReady await_ready(const Stop& stop) {
    await(ready_, stop);
    RoundReady ready;
    for (uint32_t index = 0; index < set_up_faults_.size(); ++index) {
      if (const auto& fault = set_up_faults_[index]) ready.failures.emplace_back(index, *fault);
    }
    return ready;
  }
  void start() { raise_event(started_.get()); }
  void await_finished(const Stop& stop) { await(finished_, stop); }
  /// Interrupts the flows that still run.
  std::vector<RunResult> take_results() {
    threads_.clear();
    return std::move(results_);
  }

 private:
  void run(size_t index, const std::stop_token& joined) {
    name_flow_thread();
    bool was_ready = false;
    try {
      // Joining a flow that still runs ends them all.
      const std::stop_callback end_flows(joined, [this] { interrupt_.raise(SIGTERM); });
      const Stop stop(interrupt_);
      results_[index] = flows_[index](interrupt_, [&] {
        was_ready = true;
        increment(ready_);
        // The root's heartbeat bounds this: when it ends, the agent interrupts its flows.
        while (!stop.wait_for(started_.get(), Deadline::after(1min))) continue;
      });
    } catch (const std::exception&) {
      Fault fault = current_fault();
      fault.side = "client";
      if (fault.step.empty()) fault = control_fault(fault);
      results_[index].result.add_error(diagnosis::explain(std::move(fault)));
    }
    if (!was_ready) {
      if (!results_[index].result.errors.empty())
        set_up_faults_[index] = results_[index].result.errors.front();
      increment(ready_);
    }
    increment(finished_);
  }

  void increment(std::atomic<size_t>& count) {
    ++count;
    raise_event(counted_.get());
  }
  void await(const std::atomic<size_t>& count, const Stop& stop) {
    // Each flow has deadlines of its own.
    for (clear_event(counted_.get()); count < flows_.size(); clear_event(counted_.get()))
      stop.wait_for(counted_.get(), Deadline::after(1min));
  }

  const std::vector<RunFlow>& flows_;
  Interrupt& interrupt_;
  std::vector<RunResult> results_;
  /// Each is written by its flow alone, before that counts as ready.
  std::vector<std::optional<Fault>> set_up_faults_;
  Descriptor started_ = make_event();
  Descriptor counted_ = make_event();
  std::atomic<size_t> ready_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace

void follow_round(wire::Channel& root, const std::vector<RunFlow>& flows, const Stop& stop,
                  const std::function<RoundReport(std::vector<RunResult>)>& report_of) {
  Interrupt end_flows;
  FlowGroup group(flows, end_flows);
  try {
    root.send(group.await_ready(stop));
    if (root.receive<StartRound>(stop).is_called_off) {
      group.take_results();
      return root.send(RoundStarted());
    }
    group.start();
    root.send(RoundStarted());
    group.await_finished(stop);
    root.receive<CollectRound>(stop);
  } catch (const Error&) {
    // The flows name the signal that the process got. Without one, the group ends them itself.
    if (stop.interrupt().is_raised()) end_flows.raise(stop.interrupt().signal());
    if (!root.failure()) root.send(report_of(group.take_results()));
    throw;
  }
  root.send(report_of(group.take_results()));
}

FlowReport report_of_flow(const result::Result& result, const result::Declaration& declared,
                          const std::vector<result::Figure>& asked_for) {
  FlowReport report{.figure = flow_figure(declared).in(result),
                    .is_disturbed = result.has(result::kDisturbed),
                    .is_loopback = result.parameters.contains("loopback")};
  if (result.status != result::Status::ok) report.fault = result.errors.at(0);
  report.fell_short = report.fault && std::ranges::all_of(result.errors, &Fault::is_shortfall);
  for (const result::Figure& figure : asked_for)
    report.asked.emplace_back(figure.in(result), figure.lacks_samples(result));
  result::Figure tail = flow_figure(declared);
  if (tail.statistic) tail.statistic = result::Statistic::p99;
  if (tail.statistic && !tail.lacks_samples(result)) report.tail = tail.in(result);
  if (const uint64_t lost = result.count(traffic::kLost) + result.count(result::kLossEvents);
      lost > 0)
    report.losses = {lost, result.count(kMessages) + result.count(traffic::kLost)};
  report.share = result.find(benchmarks::bandwidth::kCeilingFraction);
  // However slow one direction is, the sum of both never falls below half.
  const auto outward = result.find(benchmarks::bandwidth::kClientBytesPerSecond);
  const auto inward = result.find(benchmarks::bandwidth::kServerBytesPerSecond);
  if (outward && inward) report.judged_figure = 2 * std::min(*outward, *inward);
  return report;
}

int run_port_agent(Descriptor root_socket, const PortAgentOrder& order) {
  const Benchmark& benchmark = benchmark_named(order.benchmark, benchmarks::all());
  const host::Pinning pinning(order.cpus);
  std::optional<LocalServer> local;
  if (order.peers.empty() && benchmark.peers != PeerCount::none)
    local.emplace(BenchmarkList{&benchmark});
  Servers servers(order.peers, {{order.token.begin(), order.token.end()}},
                  local ? &*local : nullptr);

  Stop stop(Interrupt::never());
  wire::Channel root(std::move(root_socket), "the main process", order.timeout, wire::kResultLimits,
                     stop.interrupt());
  root.watch(&stop);
  Progress progress;
  progress.listen([&](const Notice& notice) { root.send_aside(notice); });
  const auto report_of = [&](std::vector<RunResult> runs) {
    return RoundReport{{report_of_flow(runs[0].result, *benchmark.declared)}, std::move(runs[0])};
  };
  try {
    while (true) {
      const Json point = root.receive<PrepareRound>(stop).flows.at(0).parameters.value_or(Json());
      const auto measure = [&](const Interrupt& interrupt, std::function<void()> start_barrier) {
        const auto watchdog = refuse_if_stuck(root, timeout_of(point), interrupt, "client");
        return servers.measure(benchmark, point,
                               {interrupt, progress, std::move(start_barrier), nullptr, nullptr,
                                order.devices, order.peer_devices});
      };
      follow_round(root, {measure}, stop, report_of);
    }
  } catch (const Error&) {
    return 0;  // The root has ended the run, and reports any failure itself.
  }
}

}  // namespace rdmascope::agent
