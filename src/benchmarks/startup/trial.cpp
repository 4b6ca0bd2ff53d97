#include "benchmarks/startup/trial.h"

#include <fcntl.h>

#include "cm/policies.h"
#include "cm/rdma_dialer.h"
#include "flow/run.h"
#include "host/process.h"
#include "memory/gpu.h"
#include "memory/gpu_choice.h"
#include "wire/socket.h"

namespace rdmascope::benchmarks::startup {
namespace {

// The client has settled which GPU, and how its memory is registered.
memory::Options memory_of(const TrialSetup& setup) {
  memory::Options memory = setup.options().memory;
  if (memory.is_on_gpu())
    memory.gpu =
        &memory::choose_gpu(memory::Place::parse(memory.place), setup.endpoint().port.device);
  return memory;
}

struct Trial {
  const TrialSetup& setup;
  TrialNumber number;
  const Stop& stop;
  Resources resources{setup.options().size, setup.options().queue_depth, setup.endpoint().port,
                      stop, memory_of(setup)};
  Stopwatch stopwatch;

  void begin() {
    stopwatch.start();
    resources.acquire(setup.endpoint().port.device, stopwatch);
  }
  void finish(const datapath::Destination& to = {}) {
    stopwatch.exclude([&] { resources.prepare_send(number, to); });
    stopwatch.time("first_message", [&] { resources.send(setup.options().common.timeout); });
    stopwatch.stop();
  }
};

void take_phase(cm::Dialer& dialer) {
  dialer.advance(0);
  while (dialer.pending() > 0) dialer.await();
  cm::throw_first_fault(dialer.recorder());
}

void through_cm(Trial& trial) {
  static constexpr std::array kLastPhases{"resolve_addr", "resolve_route", "create_qp", "init_qp",
                                          "cm_connect"};
  const host::Address source = trial.setup.endpoint().cm_address();
  const host::Address listener = trial.setup.listener();
  const cm::LinkSettings link = trial.setup.link();
  cm::EventChannel channel;
  cm::Id first_id;
  std::optional<cm::RdmaDialer> dialer;

  trial.begin();
  // A dialer also makes histograms and a thread. So the calls up to the bind are timed here, bare,
  // and its own repetition of them is not.
  trial.stopwatch.time("open_cm", [&] {
    channel = cm::create_event_channel();
    first_id = cm::create_id(*channel);
    cm::bind_id(*first_id, source, "bind a CM id");
  });
  trial.stopwatch.exclude([&] {
    dialer.emplace(source, listener, 1, link, trial.resources, trial.stop).open(0);
    for (size_t phase = kLastPhases.size(); phase < dialer->phases(); ++phase) take_phase(*dialer);
  });
  for (const char* phase : kLastPhases) trial.stopwatch.time(phase, [&] { take_phase(*dialer); });
  trial.finish();

  cm::disconnect_all(*dialer);
  cm::release_all(*dialer);
  cm::throw_first_fault(dialer->recorder());
}

// The port's address was swapped beforehand, but a program would have to ask for it.
void query_port(ibv_context& context, const verbs::Endpoint& endpoint) {
  ibv_port_attr attributes{};
  verbs::require(ibv_query_port(&context, endpoint.port.number, &attributes), "read a port's state",
                 "ibv_query_port");
  ibv_gid gid{};
  verbs::require(
      ibv_query_gid(&context, endpoint.port.number, static_cast<int>(endpoint.gid.index), &gid),
      "read a GID", "ibv_query_gid");
}

void without_cm(Trial& trial, const Exchange& exchange) {
  const datapath::Route route = trial.setup.route();
  Stopwatch& stopwatch = trial.stopwatch;
  verbs::Ah ah;
  verbs::Qp qp;
  QpNumber answer;

  trial.begin();
  stopwatch.time("query_port",
                 [&] { query_port(trial.resources.context(), trial.setup.endpoint()); });
  stopwatch.time("create_qp", [&] { qp = trial.resources.create_qp(); });
  stopwatch.time("init_qp", [&] {
    route.to_init(*qp);
    trial.resources.initialised(0, *qp);
  });
  if (trial.setup.join() == Join::pool) stopwatch.start();
  // A fresh process asks through its parent, and that detour is the tool's.
  stopwatch.exclude([&] { answer = exchange(qp->qp_num); });
  stopwatch.include("exchange", answer.elapsed_ns);
  stopwatch.time("rtr_qp", [&] { route.to_ready_to_receive(*qp, answer.qp_number); });
  stopwatch.time("rts_qp", [&] { route.to_ready_to_send(*qp); });
  if (route.needs_ah()) stopwatch.time("create_ah", [&] { ah = route.create_ah(*qp->pd); });
  trial.finish({.qp_number = answer.qp_number, .ah = ah.get(), .qkey = datapath::kDatagramKey});
}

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

Readings run_trial(const TrialSetup& setup, TrialNumber number, const Exchange& exchange,
                   const Stop& stop) {
  Trial trial{setup, number, stop};
  if (setup.join() == Join::cm) {
    through_cm(trial);
  } else {
    without_cm(trial, exchange);
  }
  return trial.stopwatch.readings();
}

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
