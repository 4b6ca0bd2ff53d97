#include "flow/run.h"

#include "diagnosis/explain.h"
#include "flow/monitor.h"
#include "result/result.h"

namespace rdmascope {
namespace {

struct ServerDone {
  result::Result result;
  std::optional<host::Facts> host;
  MESSAGE("done", result, host)
};

struct RunAccepted {
  bool shares_kernel = false;
  MESSAGE("accepted", shares_kernel)
};

/// Records the exception being handled, and stops the other ends.
void give_up(Session& session) {
  Fault fault = current_fault();
  for (const Peer& peer : session.peers()) peer.channel->abort_run();
  if (fault.kind == FaultKind::stopped_by_peer) {
    session.result().status = result::Status::failed;
  } else {
    session.add_error(std::move(fault));
  }
}

/// Skips what an aborted run left unread. A signal leaves the peer a second to answer.
template <typename Done>
std::optional<Done> await_done(wire::Channel& channel, Duration longest,
                               const Interrupt& interrupt) {
  const Deadline deadline = Deadline::after(longest);
  for (Deadline after_signal = Deadline::after(1s); !deadline.expired();) {
    if (auto done = channel.skip_to<Done>(Deadline::after(100ms))) return done;
    if (!interrupt.is_raised()) {
      after_signal.renew();
    } else if (after_signal.expired()) {
      break;
    }
  }
  return {};
}

// Each later point would wait out the same timeout.
bool ends_job(const Fault& fault) {
  return fault.kind == FaultKind::interrupted || fault.is_fatal || fault.is_own_timeout();
}

// Freeing gigabytes of registered memory can take long, but a run that has waited out one silence
// must not wait out another. Nor may one that is to connect again lengthen its own outage.
bool is_in_a_hurry(Session& session, const wire::Channel& server) {
  const Monitor* monitor = session.monitor();
  const bool connects_again = monitor != nullptr && monitor->options().keep_going &&
                              monitor->has_started() && !monitor->has_finished_traffic() &&
                              server.peer_address() && !session.stop().interrupt().is_raised();
  return connects_again || has_timeout(session.result().errors);
}

Fault stuck_server_fault(const wire::Channel& server) {
  return control_fault(
      {.message = server.peer_name() + " did not finish its part",
       .error_number = ETIMEDOUT,
       .cause = "its process lives, but a call to its device has not returned, or it is overloaded",
       .remedy = "read dmesg on that host; for a slow device raise --timeout"});
}

/// The servers' parts go under the names that the client's half has not used.
void add_servers(result::Result& into, std::vector<result::Result> servers,
                 const result::Declaration& declared) {
  result::Result all;
  for (result::Result& server : servers) {
    merge(all, server, declared, result::Timing::at_once);
    for (const Fault& fault : server.errors)
      into.add_error(fault.kind == FaultKind::interrupted ? stopped_server_fault(fault) : fault);
    for (std::string& warning : server.warnings) into.warn(std::move(warning));
    std::ranges::move(server.details.peer_times, std::back_inserter(into.details.peer_times));
    const std::optional<host::GpuFacts>& gpu = server.details.server_gpu;
    if (gpu && into.details.server_gpu) into.details.gpus[gpu->host + "/" + gpu->port] = *gpu;
    if (!into.details.server_gpu) into.details.server_gpu = gpu;
  }
  for (result::Step& step : all.steps) into.add_step(std::move(step));
  if (all.has(result::kLossEvents)) into.add(result::kLossEvents, all.count(result::kLossEvents));
  for (const auto& [name, value] : all.metrics.items()) into.metrics.emplace(name, Json(value));
  result::add_counters(into.counters, all.counters);
}

std::optional<ServerDone> collect_from_server(Session& session, wire::Channel& server,
                                              const ClientDone& own) {
  try {
    if (!server.failure()) server.send(own);
    const Interrupt& interrupt = session.stop().interrupt();
    const bool hurries = is_in_a_hurry(session, server);
    const Duration longest = hurries ? 500ms : session.common().timeout + 1min;
    if (auto done = await_done<ServerDone>(server, longest, interrupt)) return done;
    Stop{interrupt}.check();
    if (const auto outage = server.outage()) throw Error(*outage);
    if (!hurries) throw Error(stuck_server_fault(server));
    // It was given only a moment, so nothing shows that it is stuck.
    throw Error(control_fault({.message = server.peer_name() + " has not reported its part",
                               .cause = "it was still ending its run when this end gave up",
                               .remedy = "read its output"}));
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (std::ranges::count(session.result().errors, fault.message, &Fault::message) == 0)
      session.add_error(fault);
    return {};
  }
}

void collect_from_servers(const Benchmark& benchmark, Session& session, RunResult& run) {
  const std::vector<Fault>& errors = run.result.errors;
  const ClientDone own{run.result.status, errors.empty() ? "" : errors.front().headline()};
  std::vector<result::Result> servers;
  for (const Peer& peer : session.peers()) {
    std::optional<ServerDone> done = collect_from_server(session, *peer.channel, own);
    if (done) servers.push_back(std::move(done->result));
    if (done && done->host) run.hosts.push_back(*done->host);
  }
  add_servers(run.result, std::move(servers), *benchmark.declared);
}

void start_servers(const Benchmark& benchmark, const Json& parameters, std::vector<Peer>& peers,
                   const RunContext& context) {
  const Stop stop(context.interrupt);
  const StartRun request{std::string(benchmark.name),
                         options::replace_local(benchmark.describe(), parameters), host::boot_id(),
                         static_cast<uint32_t>(getpid()), context.peer_devices};
  for (Peer& peer : peers) peer.channel->send(request);
  for (Peer& peer : peers)
    peer.shares_kernel = peer.channel->receive<RunAccepted>(stop).shares_kernel;
}

// Traffic knows best which of its threads count, and when.
void run_half(const Benchmark& benchmark, Session& session) {
  const auto half = session.side() == Side::client ? benchmark.run : benchmark.serve;
  if (benchmark.is_monitored || benchmark.examines_path) return half(session);
  const host::ThreadUsage before = host::ThreadUsage::now();
  half(session);
  session.note_starvation(host::ThreadUsage::now() - before, session.result());
}

void serve_and_look_for_company(const Benchmark& benchmark, Session& session,
                                const StartRun& request, const ServerSettings& settings) {
  if (!settings.occupy || benchmark.examines_path) return run_half(benchmark, session);
  const std::string port = session.ports().own.value_or(PortOffer{"TCP"}).port;
  const Finally vacate([&, had_company = settings.occupy(
                               request.boot_id + std::to_string(request.process), port)] {
    if (!had_company()) return;
    session.result().disturb(fmt::format(
        "another client used {} on the server {} at the same time; run them one after the other",
        port, host::name()));
  });
  run_half(benchmark, session);
}

// What is only slow, and was disturbed, convicts nobody.
void excuse_shortfalls(result::Result& result) {
  if (!result.has(result::kDisturbed) || result.errors.empty() ||
      !std::ranges::all_of(result.errors, &Fault::is_shortfall))
    return;
  for (const Fault& fault : std::exchange(result.errors, {}))
    result.details.doubts.push_back(fault.message + ", but the run was disturbed");
  result.status = result::Status::ok;
}

void run_profiled(const Benchmark& benchmark, Session& session) {
  if (!session.result().parameters.contains("profile")) return run_half(benchmark, session);
  profile::Profiler profiler;
  session.use_profiler(&profiler);
  const Finally keep([&] {
    session.use_profiler(nullptr);
    profiler.write_into(session.result());
  });
  run_half(benchmark, session);
}

const Benchmark& accept_request(const StartRun& request, const ServerSettings& settings,
                                result::Result& result) {
  const Benchmark& benchmark = benchmark_named(request.benchmark, settings.benchmarks);
  result.benchmark = benchmark.name;
  if (benchmark.serve == nullptr)
    throw usage_error(result.benchmark + " has no server", "run it on that host itself");
  result.parameters =
      options::replace_local(benchmark.describe(), request.parameters, settings.local_parameters);
  validate(benchmark, result.parameters);
  if (settings.admit) settings.admit(benchmark.needs(result.parameters));
  return benchmark;
}

void answer_about_ports(const Benchmark& benchmark, Session& session,
                        const ServerSettings& settings) {
  const PortSource source =
      port_source(session.channel(), Side::server, session.result().parameters, session.stop());
  ChosenPorts chosen = answer_port_choice(session.channel(), settings.may_reach, source,
                                          settings.last_choice, session.stop());
  const bool is_silent = chosen.is_silent;
  session.use_ports(std::move(chosen));
  // The client gives up now, and only this end's watch can say what is wrong here.
  if (is_silent && !benchmark.examines_path) session.endpoint();
}

}  // namespace

RunResult run_as_client(const Benchmark& benchmark, const Json& parameters,
                        const std::vector<wire::Channel*>& servers, RunContext context) {
  RunResult run{.result = {.benchmark = std::string(benchmark.name), .parameters = parameters}};
  std::vector<Peer> peers;
  peers.reserve(servers.size());
  for (wire::Channel* server : servers) peers.push_back({server});
  std::exception_ptr refusal;
  const uint64_t start = Clock::now();
  const bool chooses_ports = context.flow_ports == nullptr && needs_port(benchmark, parameters);
  try {
    start_servers(benchmark, parameters, peers, context);
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }

  Session session(Side::client, run.result, peers, std::move(context));
  try {
    if (refusal) std::rethrow_exception(refusal);
    if (chooses_ports) {
      ChosenPorts chosen =
          choose_ports(servers, parameters, benchmark.examines_path, session.stop());
      if (benchmark.examines_path && chosen.own) chosen.fault.reset();
      session.use_ports(std::move(chosen));
    }
    if (session.monitor() != nullptr) session.monitor()->note_path(start);
    run_profiled(benchmark, session);
  } catch (const std::exception&) {
    give_up(session);
  }
  run.span = session.span();
  if (chooses_ports) run.ports = session.ports();
  if (auto facts = session.conclude()) run.hosts.push_back(std::move(*facts));
  collect_from_servers(benchmark, session, run);
  reconcile_errors(run.result);
  excuse_shortfalls(run.result);
  if (run.result.status != result::Status::ok && run.result.errors.empty()) {
    session.add_error({.message = "the server ended the run",
                       .cause = "it gave no reason",
                       .remedy = "read its output"});
  }
  run.ends_job = std::ranges::any_of(run.result.errors, ends_job);
  return run;
}

RunResult never_started(const Benchmark& benchmark, const Json& point, Fault fault) {
  RunResult outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = point},
                    .ends_job = ends_job(fault)};
  fault.side = "client";
  outcome.result.add_error(diagnosis::explain(std::move(fault)));
  outcome.hosts.push_back(host::facts("client"));
  return outcome;
}

std::unique_ptr<host::Watchdog> refuse_if_stuck(wire::Channel& channel, Duration timeout,
                                                const Interrupt& interrupt, std::string side) {
  return std::make_unique<host::Watchdog>(timeout, interrupt,
                                          [&channel, side = std::move(side)](Fault fault) {
                                            fault.side = side;
                                            channel.refuse(diagnosis::explain(std::move(fault)));
                                            return 1;
                                          });
}

Fault stopped_server_fault(Fault interruption) {
  interruption.kind = FaultKind::failed;
  interruption.message = "the server was told to stop";
  interruption.remedy = "start it again: rdmascope serve";
  return interruption;
}

ServedRun run_as_server(wire::Channel& client, const StartRun& request,
                        const ServerSettings& settings, const Interrupt& interrupt) {
  ServerDone done;
  result::Result& result = done.result;
  try {
    const Benchmark& benchmark = accept_request(request, settings, result);
    const bool shares_kernel = request.boot_id == host::boot_id();
    Progress unseen;
    Session session(Side::server, result, {{&client, shares_kernel, settings.may_reach}},
                    {interrupt, unseen, {}, settings.flow_ports, nullptr, request.devices});
    // A mesh's member has one watchdog for all its flows.
    const bool is_flow = settings.flow_ports != nullptr;
    const auto watchdog =
        is_flow ? nullptr : refuse_if_stuck(client, session.common().timeout, interrupt, "server");
    try {
      client.send(RunAccepted{shares_kernel});
      if (!is_flow && needs_port(benchmark, result.parameters))
        answer_about_ports(benchmark, session, settings);
      serve_and_look_for_company(benchmark, session, request, settings);
    } catch (const std::exception&) {
      give_up(session);
    }
    done.host = session.conclude();
  } catch (const std::exception&) {
    Fault refusal = control_fault(diagnosis::explain(current_fault()));
    refusal.side = "server";
    if (refusal.kind == FaultKind::usage) refusal.kind = FaultKind::failed;
    result.add_error(refusal);
    client.abort_run();
  }

  ClientDone clients;
  try {
    result.parameters = Json::object();  // The client has its own.
    client.send(done);
    // The client may still be collecting from other servers; its heartbeats bound this.
    clients = await_done<ClientDone>(client, 24h, interrupt).value_or(clients);
  } catch (const std::exception&) {
    if (result.errors.empty()) result.add_error(diagnosis::explain(current_fault()));
  }
  return {std::move(result), clients};
}

void serve_port_pairs(wire::Channel& client, const ListPairs& request,
                      const ServerSettings& settings, const Interrupt& interrupt) {
  Json parameters = options::to_json(options::from_json<verbs::PathOptions>(request.path));
  parameters.update(settings.local_parameters);
  Stop stop(interrupt);
  client.watch(&stop);
  const Finally unwatch([&] { client.watch(nullptr); });
  const auto watchdog = refuse_if_stuck(client, client.timeout(), interrupt, "server");
  const ChosenPorts chosen =
      answer_port_choice(client, settings.may_reach,
                         port_source(client, Side::server, parameters, stop), nullptr, stop);
  if (!chosen.fault || chosen.fault->kind == FaultKind::stopped_by_peer) return;
  Fault fault = diagnosis::explain(*chosen.fault);
  fault.side = "server";
  throw Error(fault);
}

}  // namespace rdmascope
