#include <fcntl.h>

#include "benchmarks/startup/trial.h"
#include "flow/run.h"
#include "host/process.h"
#include "wire/socket.h"

namespace rdmascope::benchmarks::startup {
namespace {

constexpr const char* kFreshArgument = "--startup-trial";
constexpr int kParentSocket = 3;
// However short --timeout is, loading a program takes its time.
constexpr Duration kShortestTimeout = 5s;

// Between fork and exec, where only async-signal-safe calls may be made.
int execute_afresh(int socket) {
  if (dup2(socket, kParentSocket) < 0 || fcntl(kParentSocket, F_SETFD, 0) < 0) return 1;
  execl("/proc/self/exe", "rdmascope", kFreshArgument, nullptr);
  return 1;
}

struct TrialOrder {
  TrialFacts facts;
  TrialNumber number = 0;
  MESSAGE("trial", facts, number)
};

struct TrialFailed {
  Fault fault;
  MESSAGE("failed", fault)
};

Duration channel_timeout(const TrialFacts& facts) {
  return std::max(timeout_of(facts.parameters), kShortestTimeout);
}

// The child's heartbeat bounds this.
Readings await_readings(wire::Channel& child, const Exchange& exchange, const Stop& stop) {
  while (true) {
    const auto message = child.receive_until(Deadline::after(1min), stop);
    if (!message) continue;
    if (message->is<Readings>()) return message->as<Readings>();
    if (message->is<TrialFailed>()) {
      Fault fault = message->as<TrialFailed>().fault;
      fault.is_relayed = false;  // this process has waited with its child
      throw Error(fault);
    }
    child.send(exchange(message->as<QpNumber>().qp_number));
  }
}

}  // namespace

Readings run_trial_afresh(const TrialFacts& facts, TrialNumber number, const Exchange& exchange,
                          const Stop& stop) {
  const Duration timeout = channel_timeout(facts);
  auto ends = wire::socket_pair();
  host::Child process([&] { return execute_afresh(ends.second.get()); });
  ends.second.reset();
  Readings readings;
  {
    wire::Channel child(std::move(ends.first), "the fresh process", timeout, {}, stop.interrupt());
    child.send(TrialOrder{facts, number});
    readings = await_readings(child, exchange, stop);
  }
  // Its exit must not run beside the next trial.
  process.wait(Deadline::after(timeout));
  return readings;
}

bool is_fresh_process(int argc, char** argv) {
  return argc == 2 && std::string_view(argv[1]) == kFreshArgument;
}

int run_fresh_process() {
  const Stop stop(host::ignore_interruptions());
  Clock::calibrate();
  wire::Channel parent(Descriptor(kParentSocket), "the parent process", kShortestTimeout, {},
                       stop.interrupt());
  const auto order = parent.receive<TrialOrder>(stop);
  parent.set_timeout(channel_timeout(order.facts));
  const auto watchdog =
      refuse_if_stuck(parent, timeout_of(order.facts.parameters), stop.interrupt(), "client");
  const auto exchange = [&](uint32_t qp_number) {
    return parent.exchange(QpNumber{qp_number}, stop);
  };
  try {
    parent.send(run_trial(TrialSetup(order.facts), order.number, exchange, stop));
  } catch (const std::exception&) {
    parent.send(TrialFailed{current_fault()});
  }
  return 0;
}

}  // namespace rdmascope::benchmarks::startup
