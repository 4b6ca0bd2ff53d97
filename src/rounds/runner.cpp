#include "rounds/runner.h"

#include "agent/round.h"
#include "benchmarks/list.h"
#include "catalog/schemas.h"
#include "diagnosis/explain.h"
#include "judge/verdict.h"
#include "rounds/checks.h"
#include "rounds/port_cluster.h"
#include "verbs/fabric_options.h"

namespace rdmascope {
namespace {

void add_omissions(const PortList& list, Result& result) {
  for (const std::string& warning : list.warnings) result.warn(warning);
  for (const Fault& error : list.errors) result.add_error(error);
}

}  // namespace

PortUse port_use_of(const Plan& plan, const Run& run, const Job& job) {
  const verbs::PortOptions port = options::from_json<CommonOptions>(job.points.front()).port;
  // An address belongs to one port.
  if (run.is_mesh() || !verbs::names_several(port.device) || !port.bind.empty())
    return PortUse::best;
  if (!job.benchmark->runs_on_all_ports && plan.name.empty()) return PortUse::best;
  if (run.peers.size() > 1) {
    throw usage_error("--device " + port.device + " takes one PEER",
                      "name one device, or run it once for each");
  }
  return job.benchmark->runs_on_all_ports ? PortUse::at_once : PortUse::in_turn;
}

bool repeat_points(const std::vector<Json>& points, uint32_t repetitions,
                   const MeasurePoint& measure, const PointSink& sink) {
  Deadline to_measure_something = Deadline::after(timeout_of(points.front()));
  for (uint64_t repetition = 0; repetition < repetitions; ++repetition) {
    bool has_measured = false;
    for (const Json& point : points) {
      RunResult measured = measure(point, repetition);
      measured.result.repetition = repetition;
      has_measured |=
          measured.result.status != result::Status::failed || measured.result.elapsed_ns != 0;
      const bool ends_job = measured.ends_job;
      sink(std::move(measured));
      if (ends_job) return false;
    }
    if (has_measured) {
      to_measure_something.renew();
    } else if (to_measure_something.expired()) {
      break;
    }
  }
  return true;
}

host::Watchdog publish_if_stuck(Duration timeout, const Interrupt& interrupt, result::Result point,
                                result::Document& document, DocumentSink sink) {
  // The point's own samples are on the stacks of the threads that wait for that call.
  return {timeout, interrupt,
          [&interrupt, point = std::move(point), &document, sink = std::move(sink)](Fault fault) {
            fault.side = "client";
            if (document.hosts.empty()) document.hosts.push_back(host::facts("client"));
            document.results.emplace_back(point).add_error(diagnosis::explain(std::move(fault)));
            judge::judge_as_it_stands(document, interrupt.is_raised(), false);
            sink(document);
            return judge::exit_code_of(document, interrupt);
          }};
}

Runner::Runner(const Plan& plan, const Invocation& invocation, DocumentSink if_stuck)
    : plan_(plan),
      invocation_(invocation),
      interrupt_(invocation.interrupt),
      if_stuck_(std::move(if_stuck)),
      launch_(options::from_settings<LaunchOptions>(invocation.settings)),
      document_(result::start_document(invocation.command_line)) {
  Clock::calibrate();
  bool needs_agents = false;
  bool serves_itself = false;
  for (const Run& run : plan.runs) {
    for (const Job& job : run.jobs) needs_agents |= port_use_of(plan, run, job) != PortUse::best;
    for (const std::string& peer : run.peers) host::parse_login(peer, run.options.port);
    if (launch_.launch.empty() && !(run.peers.empty() && run.hosts.empty())) token_of(run);
    // Without a peer, doctor examines this host alone.
    serves_itself |= run.has_two_ends() && !run.is_mesh() && run.peers.empty() &&
                     !run.jobs.front().benchmark->examines_path;
  }
  if (needs_agents) {
    forks_.emplace([](Descriptor root, const std::string& order) {
      return agent::run_port_agent(std::move(root),
                                   decode<agent::PortAgentOrder>(Json::parse(order)));
    });
  }
  if (serves_itself) local_server_.emplace(benchmarks::all());
}

void Runner::run(DocumentSink after_each_point) {
  after_each_point_ = std::move(after_each_point);
  // Once nothing more can be measured, each later job would wait out the same timeout.
  bool can_go_on = true;
  for (const Run& run : plan_.runs) {
    for (size_t job = 0; job < run.jobs.size(); ++job) {
      if (!run.is_mesh()) {
        can_go_on = can_go_on && run_on_servers(run, run.jobs[job]);
      } else if (document_.results.empty() || !interrupt_.is_raised()) {
        run_on_mesh(run, run.mesh_jobs[job]);
      }
    }
    ends_.push_back(document_.results.size());
  }
}

void Runner::judge() {
  judge::Checklist checks;
  size_t first = 0;
  for (size_t index = 0; const Run& run : plan_.runs) {
    size_t wanted = 0;
    for (const Job& job : run.jobs) wanted += job.points.size() * run.options.repeat;
    const size_t end = ends_.at(index++);
    checks.add({run.name, wanted, run.is_optional || run.jobs.front().is_survey, run.has_two_ends(),
                run.expectations},
               Results(document_.results).subspan(first, end - first));
    first = end;
  }
  const bool lists_checks = plan_.name.empty() && !plan_.runs.front().expectations.empty();
  checks.conclude(document_, interrupt_.is_raised(), lists_checks ? "--expect" : plan_.name);
  // A mesh's own tables say whether it ran.
  if (auto& listed = document_.tool.plan; listed && lists_checks && plan_.runs.front().is_mesh())
    listed->checks.erase(listed->checks.begin());
}

void Runner::record(const Run& run, RunResult measured) {
  measured.result.settle(
      result::Where{plan_.name.empty() ? "" : run.name,
                    plan_.name.empty() || !run.is_mesh() ? join_names(run.peers) : run.host_list});
  mark_queued_steps(measured.result);
  add_checks(run, invocation_, measured.result);
  for (const host::Facts& host : measured.hosts) document_.record_host(host);
  document_.results.push_back(std::move(measured.result));
  if (after_each_point_) after_each_point_(document_);
}

host::Watchdog Runner::watch_over(const Job& job, const Json& point, uint64_t repetition) {
  return publish_if_stuck(timeout_of(point), interrupt_,
                          {std::string(job.benchmark->name), point, repetition}, document_,
                          if_stuck_);
}

const wire::Token& Runner::token_of(const Run& run) {
  const wire::TokenOptions& options = run.options.token;
  const auto [known, is_new] = tokens_.try_emplace({options.token_file, options.open});
  if (is_new) known->second = options.read(interrupt_);
  return known->second;
}

// Throws if one that is to be launched has not started.
Servers Runner::servers_of(const Run& run, Duration timeout) {
  std::vector<host::HostAndPort> names;
  if (launch_.launch.empty() || run.peers.empty()) {
    wire::Token token = run.peers.empty() ? wire::Token() : token_of(run);
    for (const std::string& peer : run.peers)
      names.push_back(host::parse_peer(peer, run.options.port));
    return {std::move(names), std::move(token), local_server_ ? &*local_server_ : nullptr};
  }
  std::vector<host::ListedHost> targets;
  targets.reserve(run.peers.size());
  for (const std::string& peer : run.peers)
    targets.push_back(host::parse_login(peer, run.options.port));
  progress_.begin("starting the servers");
  const LaunchedServers& launched =
      launched_.try_emplace(run.peers, launch_, targets, Json::object(), timeout, interrupt_)
          .first->second;
  for (const auto& [server, failure] : launched.starts()) {
    if (failure) throw Error(*failure);
    names.push_back(server.name_to_dial(Deadline::after(timeout), Stop(interrupt_)));
  }
  return {std::move(names), launched.token(), nullptr};
}

bool Runner::run_on_servers(const Run& run, const Job& job) {
  mesh_.reset();
  std::optional<Servers> servers;
  try {
    servers.emplace(servers_of(run, timeout_of(job.points.front())));
  } catch (const Error& error) {
    if (error.fault().kind == FaultKind::usage) throw;
    record(run, never_started(*job.benchmark, job.points.front(), error.fault()));
    return false;
  }
  return run_on_ports(run, job, *servers, port_use_of(plan_, run, job));
}

bool Runner::run_on_ports(const Run& run, const Job& job, Servers& servers, PortUse use) {
  const Benchmark& benchmark = *job.benchmark;
  const Json& first = job.points.front();
  PortList list;
  const PointSink sink = [&](RunResult measured) {
    add_omissions(list, measured.result);
    record(run, std::move(measured));
  };
  try {
    if (use != PortUse::best) {
      const host::Watchdog watchdog = watch_over(job, first, 0);
      list = list_ports(benchmark, first, servers, interrupt_, progress_);
    }
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    const bool is_of_server = !servers.names().empty() && fault.kind == FaultKind::failed;
    const auto refuse = [&](const Json& point, uint64_t /*repetition*/) {
      RunResult refused =
          never_started(benchmark, point, is_of_server ? control_fault(fault) : fault);
      if (!fault.side.empty()) refused.result.errors.front().side = fault.side;
      return refused;
    };
    return repeat_points(job.points, run.options.repeat, refuse, sink);
  }

  const host::ForkServer* forks = list.pairs.size() > 1 && forks_ ? &*forks_ : nullptr;
  const auto run_on = [&](std::vector<PortPair> pairs, bool lists_ports) {
    PortCluster cluster(benchmark, servers, std::move(pairs), lists_ports, forks, timeout_of(first),
                        progress_, interrupt_);
    const auto measure = [&](const Json& point, uint64_t repetition) {
      const host::Watchdog watchdog = watch_over(job, point, repetition);
      return conduct(cluster, benchmark, point, progress_, interrupt_);
    };
    return repeat_points(job.points, run.options.repeat, measure, sink);
  };
  // With none, the usual choice of a port says best why.
  if (list.pairs.empty()) return run_on({{}}, false);
  if (use == PortUse::at_once) {
    if (forks != nullptr)
      assign_cpus(list.pairs, options::from_json<CommonOptions>(first).pinned_cpus());
    return run_on(list.pairs, true);
  }
  bool can_go_on = false;
  for (const PortPair& pair : list.pairs) {
    can_go_on |= run_on({pair}, false);
    if (interrupt_.is_raised()) return false;
  }
  return can_go_on;
}

void Runner::run_on_mesh(const Run& run, const MeshJob& job) {
  mesh_.reset();
  try {
    const std::string key =
        fmt::format("{} {} {}", run.host_list, run.options.port, job.local_parameters.dump());
    ListedServers& listed = listed_.try_emplace(key, run.hosts, launch_).first->second;
    RootSettings root = job.root;
    if (!run.await_ranks && launch_.launch.empty()) root.token = token_of(run);
    mesh_.emplace(job, run.expectations,
                  run.await_ranks ? run.await_ranks(progress_)
                                  : listed.call(root, job.local_parameters, progress_, interrupt_),
                  progress_, interrupt_);
  } catch (const Error& error) {
    if (plan_.name.empty() && error.fault().kind == FaultKind::usage) throw;
    return record(run, never_started(*job.benchmark, job.points.front(), error.fault()));
  }
  MeshCluster& cluster = *mesh_;
  const auto measure = [&](const Json& point, uint64_t /*repetition*/) {
    return conduct(cluster, *job.benchmark, point, progress_, interrupt_);
  };
  repeat_points(job.points, run.options.repeat, measure,
                std::bind_front(&Runner::record, this, std::cref(run)));

  // They may be thousands, and so are not added one by one.
  std::set<Json> known;
  for (const host::Facts& host : document_.hosts) known.insert(encode(host));
  for (host::Facts& host : cluster.hosts()) {
    if (known.empty() || !known.contains(encode(host))) document_.hosts.push_back(std::move(host));
  }
}

}  // namespace rdmascope
