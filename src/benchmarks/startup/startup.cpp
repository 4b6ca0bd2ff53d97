#include "benchmarks/startup/startup.h"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/startup/metrics.h"
#include "benchmarks/startup/resources.h"
#include "benchmarks/startup/trial.h"
#include "benchmarks/startup/trial_setup.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "memory/buffer.h"

namespace rdmascope::benchmarks::startup {
namespace {

void validate_startup(const Json& parameters) {
  const auto options = options::from_json<Options>(parameters);
  options.path.validate();
  options.memory.validate();
  options.memory.refuse_idle(true, options.memory.is_on_gpu(), {});
  if (options.common.threads != 1) {
    throw usage_error("startup takes no --threads but 1",
                      "it times one thread's path; for several, see resource --threads");
  }
  if (!options.process || !options.join) {
    throw usage_error("startup needs --process and --join", "use the same version on both ends");
  }
}

// Where the user has not chosen, every way is measured.
void arrange_startup(Job& job) {
  job.is_survey = !job.points.front().contains("join");
  const options::Description description = options::describe<Options>();
  for (const char* key : {"process", "join"}) {
    if (job.points.front().contains(key)) continue;
    std::vector<Json> points;
    for (const Json& point : job.points) {
      for (const std::string& choice : options::find(description, key)->choices) {
        points.emplace_back(point)[key] = choice;
      }
    }
    job.points = std::move(points);
  }
}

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

  void report(Session& session, bool is_complete) const {
    result::Result& result = session.result();
    // Trials are apart in time, so a step's span is the time that it took in all.
    const auto add_step = [&](const std::string& name, const stats::Recorder& recorder,
                              bool failed) {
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

 private:
  stats::Recorder whole_;
  stats::Recorder filling_;
  std::vector<std::pair<std::string, stats::Recorder>> items_;
};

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

// Only once the client's clock has stopped, so that polling takes no CPU from it.
void check_first_message(Session& session, Resources& resources, TrialNumber expected) {
  session.channel().receive<FirstMessage>(session.stop());
  const TrialNumber arrived = resources.receive(session.common().timeout);
  if (arrived == expected) return;
  throw Error({.message = "the first message arrived corrupt",
               .cause = fmt::format("it read {:#x}, and {:#x} was sent", arrived, expected),
               .remedy = "run rdmascope check between these hosts, and suspect the device"});
}

void serve_through_cm(Session& session, const TrialSetup& setup, Resources& resources) {
  wire::Channel& client = session.channel();
  cm::RdmaAcceptor acceptor(setup.endpoint().cm_address(), 1, 1, setup.link(), resources,
                            session.stop());
  send_listener(session, acceptor);
  for (TrialNumber trial = 0; trial < setup.options().trials(); ++trial) {
    client.receive<TrialReady>(session.stop());
    client.send(TrialReady());
    // The client keeps the deadline, and its giving up stops this end.
    while (acceptor.counts().ended <= trial) {
      acceptor.await();
      cm::throw_first_fault(acceptor.recorder());
    }
    check_first_message(session, resources, trial);
    acceptor.release_all();
    cm::throw_first_fault(acceptor.recorder());
    client.send(FirstMessage());
  }
}

void serve_without_cm(Session& session, const TrialSetup& setup, Resources& resources) {
  wire::Channel& client = session.channel();
  const datapath::Route route = route_between(session, setup.ports(), setup.options().path);
  const auto ready_qp = [&] {
    verbs::Qp qp = resources.create_qp();
    route.to_init(*qp);
    resources.initialised(0, *qp);
    return qp;
  };
  client.send(TrialReady());
  for (TrialNumber trial = 0; trial < setup.options().trials(); ++trial) {
    client.receive<TrialReady>(session.stop());
    verbs::Qp qp = setup.join() == Join::pool ? ready_qp() : nullptr;
    client.send(TrialReady());
    const uint32_t remote_number = client.receive<QpNumber>(session.stop()).qp_number;
    if (!qp) qp = ready_qp();
    route.to_ready_to_receive(*qp, remote_number);
    route.to_ready_to_send(*qp);
    client.send(QpNumber{qp->qp_num});
    check_first_message(session, resources, trial);
    qp.reset();
    client.send(FirstMessage());
  }
}

}  // namespace

const Benchmark kBenchmark{
    .name = "startup",
    .summary = "time each step from opening the device to the first byte",
    .example = "rdmascope startup node7\nrdmascope startup --process fresh --join cm --size 1G",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = validate_startup,
    .arrange = arrange_startup,
    .needs = [](const Json&) { return Needs{.memory_bytes = kMiB, .connections = 1}; },
    .run = run_client,
    .serve = run_server};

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

void run_server(Session& session) {
  const auto options = session.options<Options>();
  const TrialSetup setup(TrialFacts::agree(session));
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    Resources resources(sizeof(TrialNumber), options.queue_depth, setup.endpoint().port,
                        session.stop());
    Stopwatch unread;
    resources.acquire(setup.endpoint().port.device, unread);
    (setup.join() == Join::cm ? serve_through_cm : serve_without_cm)(session, setup, resources);
  });
}

}  // namespace rdmascope::benchmarks::startup
