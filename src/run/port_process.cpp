#include "run/port_process.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/clock.h"
#include "result/format.h"

namespace rdmascope {
namespace {

// A process that ends closes its socket, so this bounds only one that is stopped.
constexpr Duration kProcessSilence = 2min;

Json measure_for_parent(control::Channel& parent, const Benchmark& benchmark, const Json& point,
                        Servers& servers, const Interrupt& interrupt) {
  uint64_t start = 0;
  uint64_t end = 0;
  Progress progress;
  progress.listen([&](const Json& notice) {
    end = notice.value("window_end_ns", end);
    if (!notice.contains("window_end_ns")) parent.send_interval({{"notice", notice}});
  });
  const auto barrier = [&] {
    parent.send("ready");
    parent.receive("start", Stop(interrupt));
    start = Clock::now();
  };
  const auto watchdog = refuse_if_stuck(parent, timeout_of(point), interrupt, "client");
  const Outcome outcome = servers.measure(benchmark, point, {interrupt, progress, barrier});
  return {{"result", result::to_json(outcome.result)},
          {"hosts", outcome.hosts},
          {"ends_job", outcome.ends_job},
          {"window", {start, std::max(end, start + outcome.result.elapsed_ns)}}};
}

int work_for_parent(Descriptor socket, const Json& order, const BenchmarkList& benchmarks) {
  const Interrupt& interrupt = host::catch_interruptions();
  const Benchmark& benchmark =
      benchmark_named(order.at("benchmark").get<std::string>(), benchmarks);
  const host::Pinning pinning(order.at("cpus").get<host::CpuList>());
  std::vector<host::HostAndPort> names;
  for (const Json& peer : order.at("peers")) names.push_back({peer.at(0), peer.at(1)});
  std::optional<LocalServer> local;
  if (names.empty() && benchmark.peers != PeerCount::none) local.emplace(BenchmarkList{&benchmark});
  const std::vector<char> secret = order.at("token");
  Servers servers(names, {{secret.begin(), secret.end()}}, local ? &*local : nullptr);
  control::Channel parent(std::move(socket), "the main process", kProcessSilence,
                          control::kResultLimits, Interrupt::never());
  try {
    while (true) {
      const Json point = parent.receive("measure", Stop(Interrupt::never())).at("parameters");
      parent.send("outcome", measure_for_parent(parent, benchmark, point, servers, interrupt));
    }
  } catch (const Error&) {
    return 0;  // The parent has hung up, and reports any failure itself.
  }
}

std::string cause_of(const Interrupt& raised) {
  try {
    Stop{raised}.check();
  } catch (const Error& error) {
    return error.fault().cause;
  }
  return "";
}

PortOutcome outcome_from(const Json& message) {
  PortOutcome outcome{{result::result_from_json(message.at("result")), message.at("hosts"),
                       message.at("ends_job")}};
  outcome.start_ns = message.at("window").at(0);
  outcome.end_ns = message.at("window").at(1);
  return outcome;
}

}  // namespace

host::ForkServer::Work port_process_work(BenchmarkList benchmarks) {
  return [benchmarks = std::move(benchmarks)](Descriptor socket, const std::string& order) {
    return work_for_parent(std::move(socket), Json::parse(order), benchmarks);
  };
}

Json PortProcess::Assignment::applied_to(Json point) const {
  point["device"] = device;
  if (!peer_device.empty()) point["peer_device"] = peer_device;
  if (pins_threads) point["cpus"] = fmt::format("{}", fmt::join(cpus, ","));
  return point;
}

PortProcess::PortProcess(const host::ForkServer& forks, const Benchmark& benchmark,
                         const Servers& servers, Assignment assignment, const Interrupt& interrupt)
    : benchmark_(benchmark), assignment_(std::move(assignment)), interrupt_(interrupt) {
  const std::string& secret = servers.token().secret;
  Json order{{"benchmark", benchmark.name},
             {"cpus", assignment_.pins_threads ? host::CpuList() : assignment_.cpus},
             {"peers", Json::array()},
             {"token", std::vector<char>(secret.begin(), secret.end())}};
  for (const auto& [host, port] : servers.names())
    order["peers"].push_back(Json::array({host, port}));
  auto [own, its] = control::socket_pair();
  forks.start(its, order.dump(-1, ' ', false, Json::error_handler_t::replace));
  channel_ = std::make_unique<control::Channel>(
      std::move(own), "the process for " + assignment_.device, kProcessSilence,
      control::kResultLimits, Interrupt::never());
}

void PortProcess::relay_notices(Progress& progress) {
  channel_->on_interval([&progress](const Json& heard) {
    Json notice = heard.at("notice");
    notice["is_one_of_several"] = true;
    progress.announce(notice);
  });
}

void PortProcess::attempt(const std::function<void()>& step) {
  if (outcome_) return;
  try {
    step();
  } catch (const std::exception&) {
    outcome_ = {never_started(benchmark_, point_, current_fault())};
    outcome_->ends_job = true;
  }
}

// The process has deadlines of its own for all that it waits for.
void PortProcess::await_message() {
  for (Deadline after_signal = Deadline::after(3s); !after_signal.expired();) {
    if (auto message = channel_->receive_regardless(Deadline::after(100ms))) {
      if (message->contains("result")) outcome_ = outcome_from(*message);
      return;
    }
    if (!interrupt_.is_raised()) after_signal.renew();
  }
  Stop{interrupt_}.check();
}

void PortProcess::prepare(const Json& point) {
  point_ = assignment_.applied_to(point);
  outcome_.reset();
  if (!channel_) {
    outcome_ = {{.result = {.benchmark = std::string(benchmark_.name), .parameters = point_},
                 .ends_job = true}};
    for (const Fault& fault : final_errors_) outcome_->result.add_error(fault);
  }
  attempt([&] {
    Stop{interrupt_}.check();
    channel_->send("measure", {{"parameters", point_}});
  });
}

void PortProcess::await_ready() {
  attempt([&] { await_message(); });
}

void PortProcess::start() {
  attempt([&] { channel_->send("start"); });
}

PortOutcome PortProcess::finish() {
  while (!outcome_) attempt([&] { await_message(); });
  PortOutcome outcome = std::move(*outcome_);
  outcome.device = assignment_.device;
  outcome.peer_device = point_.value("peer_device", assignment_.device);
  for (Fault& fault : outcome.result.errors) {
    // The process got SIGINT, whichever signal this one got.
    if (fault.kind == FaultKind::interrupted && interrupt_.is_raised())
      fault.cause = cause_of(interrupt_);
  }
  if (outcome.ends_job) {
    final_errors_ = outcome.result.errors;
    channel_.reset();
  }
  return outcome;
}

std::vector<PortOutcome> measure_together(const std::vector<PortProcess*>& processes,
                                          const Json& point) {
  for (PortProcess* process : processes) process->prepare(point);
  for (PortProcess* process : processes) process->await_ready();
  for (PortProcess* process : processes) process->start();
  std::vector<PortOutcome> outcomes;
  outcomes.reserve(processes.size());
  for (PortProcess* process : processes) outcomes.push_back(process->finish());
  return outcomes;
}

}  // namespace rdmascope
