#include <algorithm>

#include "benchmarks/startup/metrics.h"
#include "benchmarks/startup/startup.h"
#include "benchmarks/startup/trial.h"
#include "memory/buffer.h"

namespace rdmascope::benchmarks::startup {
namespace {

/// The readings of the trials so far.
class Waterfall {
 public:
  void add(const Readings& readings) {
    whole_.add(readings.total_ns);
    if (readings.earlier_ns > 0) filling_.add(readings.earlier_ns);
    items_.resize(readings.items.size());
    for (size_t index = 0; index < items_.size(); ++index) {
      items_[index].first = readings.items[index].name;
      items_[index].second.add(readings.items[index].time_ns);
    }
  }

  void report(Session& session, bool is_complete) const;

 private:
  stats::Recorder whole_;
  stats::Recorder filling_;
  std::vector<std::pair<std::string, stats::Recorder>> items_;
};

void Waterfall::report(Session& session, bool is_complete) const {
  result::Result& result = session.result();
  // Trials are apart in time, so a step's span is the time that it took in all.
  const auto add_step = [&](const std::string& name, const stats::Recorder& recorder, bool failed) {
    const stats::Distribution samples = recorder.distribution();
    result.add_step(
        {name, Side::client, samples, failed ? 1U : 0U, static_cast<uint64_t>(samples.sum)});
    return samples.mean();
  };
  const bool has_failed = !is_complete && !session.stop().interrupt().is_raised();
  const double total = add_step("first_byte", whole_, has_failed);
  result.elapsed_ns = static_cast<uint64_t>(whole_.distribution().sum);
  result.set(kCompleted, whole_.distribution().count);
  result.set(kFailed, has_failed ? 1 : 0);
  if (items_.empty()) return;
  double start = 0;
  for (const auto& [name, recorder] : items_) {
    const double mean = add_step(name, recorder, false);
    result.details.waterfall.push_back({name, start, mean});
    start += mean;
  }
  add_step("fill_pool", filling_, false);
  result.set(kUnaccountedNs, total - start);
  if (total - start > 0.02 * total) {
    result.warn(
        "over 2% of the time to the first byte fell between the items; the client was "
        "probably preempted, so use an idle host or more --iterations");
  }
}

void profile_items(profile::Profiler& profiler, const Readings& readings) {
  const Clock::SystemPair now = Clock::beside_system();
  for (const auto& [name, time_ns, system_start] : readings.items) {
    const uint64_t start = system_start - now.system + now.own;
    if (system_start != 0) profiler.add_step(name, readings.thread, start, start + time_ns);
  }
}

TrialFacts agree_with_server(Session& session, Options& options) {
  if (!options.memory.is_on_gpu()) memory::require_memory(options.size, 1, {});
  TrialFacts setup = TrialFacts::agree(session);
  if (options.memory.is_on_gpu()) {
    use_gpu(session, options.memory);
    memory::require_memory(options.size, 1, options.memory);
    setup.parameters = session.result().parameters;
    setup.parameters["memory"] = options.memory.gpu->label();
  }
  if (options.join == Join::cm) {
    setup.listener_port = setup.listener.emplace(receive_listener(session)).port();
  } else {
    session.channel().receive<TrialReady>(session.stop());
  }
  return setup;
}

}  // namespace

void run_client(Session& session) {
  auto options = session.options<Options>();
  const TrialFacts description = agree_with_server(session, options);
  const TrialSetup setup(description);
  session.result().settle(PathInForce{.mtu = setup.mtu_bytes()});
  wire::Channel& server = session.channel();
  const Stop& stop = session.stop();
  const auto exchange = [&](uint32_t qp_number) {
    const uint64_t start = Clock::now();
    const uint32_t remote_number = server.exchange(QpNumber{qp_number}, stop).qp_number;
    return QpNumber{remote_number, Clock::now() - start};
  };

  Waterfall waterfall;
  TrialNumber trial = 0;
  const Finally keep([&] { waterfall.report(session, trial == options.trials()); });
  session.await_start();
  session.progress().begin("startup", options.trials());
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    for (; trial < options.trials(); ++trial) {
      server.exchange(TrialReady(), stop);
      const Readings readings = options.process == Process::fresh
                                    ? run_trial_afresh(description, trial, exchange, stop)
                                    : run_trial(setup, trial, exchange, stop);
      server.send(FirstMessage());
      if (trial > 0 && session.profiler() != nullptr) profile_items(*session.profiler(), readings);
      server.receive<FirstMessage>(stop);
      if (trial > 0) waterfall.add(readings);
      session.progress().advance();
    }
  });
}

}  // namespace rdmascope::benchmarks::startup
