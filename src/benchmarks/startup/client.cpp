#include <algorithm>

#include "base/finally.h"
#include "benchmarks/startup/fresh_process.h"
#include "benchmarks/startup/metrics.h"
#include "benchmarks/startup/startup.h"
#include "memory/buffer.h"
#include "run/gpu_use.h"
#include "run/run_end.h"

namespace rdmascope::benchmarks::startup {
namespace {

/// The readings of the trials so far.
class Waterfall {
 public:
  void add(const Json& readings) {
    whole_.add(readings.at("total_ns"));
    if (const uint64_t earlier = readings.at("earlier_ns"); earlier > 0) filling_.add(earlier);
    const Json& items = readings.at("items");
    items_.resize(items.size());
    for (size_t index = 0; index < items.size(); ++index) {
      items_[index].first = items[index].at(0);
      items_[index].second.add(items[index].at(1));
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
    result.details["waterfall"].push_back({{"name", name}, {"start_ns", start}, {"mean_ns", mean}});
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

void profile_items(profile::Profiler& profiler, const Json& readings) {
  const Clock::SystemPair now = Clock::beside_system();
  for (const Json& item : readings.at("items")) {
    if (item.at(2) == 0) continue;
    const uint64_t start = item[2].get<uint64_t>() - now.system + now.own;
    profiler.add_step(item[0].get<std::string>(), readings.at("thread"), start,
                      start + item[1].get<uint64_t>());
  }
}

Json agree_with_server(Session& session, Options& options) {
  if (!options.memory.is_on_gpu()) memory::require_memory(options.size, 1, {});
  Json setup = TrialSetup::agree(session);
  if (options.memory.is_on_gpu()) {
    use_gpu(session, options.memory);
    memory::require_memory(options.size, 1, options.memory);
    setup["parameters"] = session.result().parameters;
    setup["parameters"]["memory"] = options.memory.gpu->label();
  }
  if (options.join == Join::cm) {
    const host::Address listener = hear_listener(end_of(session));
    setup.update({{"listener", listener.host()}, {"listener_port", listener.port()}});
  } else {
    session.channel().receive("prepared", session.stop());
  }
  return setup;
}

}  // namespace

void run_client(Session& session) {
  auto options = session.options<Options>();
  const Json description = agree_with_server(session, options);
  const TrialSetup setup(description);
  session.result().parameters["mtu"] = setup.mtu_bytes();
  control::Channel& server = session.channel();
  const Stop& stop = session.stop();
  const auto exchange = [&](uint32_t qp_number) {
    const uint64_t start = Clock::now();
    server.send("qp", {{"number", qp_number}});
    const uint32_t remote_number = server.receive("qp", stop).at("number");
    return Answer{remote_number, Clock::now() - start};
  };

  Waterfall waterfall;
  TrialNumber trial = 0;
  const Finally keep([&] { waterfall.report(session, trial == options.trials()); });
  session.await_start();
  session.progress().begin("startup", options.trials());
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    for (; trial < options.trials(); ++trial) {
      server.send("trial");
      server.receive("ready", stop);
      const Json readings = options.process == Process::fresh
                                ? run_trial_afresh(description, trial, exchange, stop)
                                : run_trial(setup, trial, exchange, stop);
      server.send("sent");
      if (trial > 0 && session.profiler() != nullptr) profile_items(*session.profiler(), readings);
      server.receive("arrived", stop);
      if (trial > 0) waterfall.add(readings);
      session.progress().advance();
    }
  });
}

}  // namespace rdmascope::benchmarks::startup
