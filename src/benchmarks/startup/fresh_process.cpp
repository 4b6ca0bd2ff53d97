#include "benchmarks/startup/fresh_process.h"

#include <fcntl.h>

#include "base/fault_json.h"
#include "control/socket.h"
#include "host/process.h"
#include "run/run.h"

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

Json await_readings(control::Channel& child, const Exchange& exchange, const Stop& stop) {
  while (true) {
    const Json message = child.receive("report", stop);
    if (message.contains("readings")) return message.at("readings");
    if (message.contains("fault")) {
      Fault fault = fault_from_wire(message.at("fault"));
      fault.is_relayed = false;  // this process has waited with its child
      throw Error(fault);
    }
    const Answer answer = exchange(message.at("qp_number"));
    child.send("answer", {{"qp_number", answer.qp_number}, {"elapsed_ns", answer.elapsed_ns}});
  }
}

}  // namespace

Json run_trial_afresh(const Json& setup, TrialNumber number, const Exchange& exchange,
                      const Stop& stop) {
  const Duration timeout = std::max(TrialSetup(setup).options().common.timeout, kShortestTimeout);
  auto ends = control::socket_pair();
  host::Child process([&] { return execute_afresh(ends.second.get()); });
  ends.second.reset();
  Json readings;
  {
    control::Channel child(std::move(ends.first), "the fresh process", timeout, {},
                           stop.interrupt());
    child.send("trial",
               {{"setup", setup}, {"number", number}, {"timeout_ns", nanoseconds(timeout)}});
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
  control::Channel parent(Descriptor(kParentSocket), "the parent process", kShortestTimeout, {},
                          stop.interrupt());
  const Json order = parent.receive("trial", stop);
  parent.set_timeout(Duration(order.at("timeout_ns").get<int64_t>()));
  const auto watchdog = refuse_if_stuck(parent, timeout_of(order.at("setup").at("parameters")),
                                        stop.interrupt(), "client");
  const auto exchange = [&](uint32_t qp_number) {
    parent.send("report", {{"qp_number", qp_number}});
    const Json answer = parent.receive("answer", stop);
    return Answer{answer.at("qp_number"), answer.at("elapsed_ns")};
  };
  Json report;
  try {
    report["readings"] =
        run_trial(TrialSetup(order.at("setup")), order.at("number"), exchange, stop);
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    report = {{"fault", fault_to_wire(fault)}};
  }
  parent.send("report", report);
  return 0;
}

}  // namespace rdmascope::benchmarks::startup
