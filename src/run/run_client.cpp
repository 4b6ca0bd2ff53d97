#include <algorithm>

#include "base/fault_json.h"
#include "host/facts.h"
#include "profile/profiler.h"
#include "result/format.h"
#include "run/monitor.h"
#include "run/port_agreement.h"
#include "run/run.h"
#include "run/run_steps.h"

namespace rdmascope {
namespace {

// Freeing gigabytes of registered memory can take long, but a run that has waited out one silence
// must not wait out another. Nor may one that is to connect again lengthen its own outage.
bool is_in_a_hurry(Session& session, const control::Channel& server) {
  const Monitor* monitor = session.monitor();
  const bool connects_again = monitor != nullptr && monitor->options().keeps_going &&
                              monitor->has_started() && !monitor->has_finished_traffic() &&
                              server.peer_address() && !session.stop().interrupt().is_raised();
  return connects_again || has_timeout(session.result().errors);
}

void add_missing(Json& into, const Json& from) {
  for (const auto& [key, value] : from.items()) into.emplace(key, Json(value));
}

void merge_server_result(result::Result& into, const Json& sent) {
  result::Result from = result::result_from_json(sent);
  for (result::Step& step : from.steps) into.add_step(std::move(step));
  for (const Json& entry : sent.value("errors", Json::array())) {
    const Fault fault = fault_from_wire(entry);
    into.add_error(fault.kind == FaultKind::interrupted ? stopped_server_fault(fault) : fault);
  }
  for (std::string& warning : from.warnings) into.warn(std::move(warning));
  add_missing(into.metrics, from.metrics);
  add_missing(into.counters, from.counters);
  add_missing(into.details, from.details);
}

Fault stuck_server_fault(const control::Channel& server) {
  return control_fault(
      {.message = server.peer_name() + " did not finish its part",
       .error_number = ETIMEDOUT,
       .cause = "its process lives, but a call to its device has not returned, or it is overloaded",
       .remedy = "read dmesg on that host; for a slow device raise --timeout"});
}

Json verdict_of(const result::Result& result) {
  return {{"status", name_of(result.status)},
          {"reason", result.errors.empty() ? "" : result.errors.front().headline()}};
}

void collect_from_server(Session& session, control::Channel& server, Outcome& outcome) {
  try {
    if (!server.failure()) server.send("done", verdict_of(outcome.result));
    const Interrupt& interrupt = session.stop().interrupt();
    const bool hurries = is_in_a_hurry(session, server);
    const auto done =
        await_done(server, hurries ? 500ms : session.common().timeout + 1min, interrupt);
    if (!done) {
      Stop{interrupt}.check();
      if (const auto outage = server.outage()) throw Error(*outage);
      if (!hurries) throw Error(stuck_server_fault(server));
      // It was given only a moment, so nothing shows that it is stuck.
      throw Error(control_fault({.message = server.peer_name() + " has not reported its part",
                                 .cause = "it was still ending its run when this end gave up",
                                 .remedy = "read its output"}));
    }
    merge_server_result(outcome.result, done->at("result"));
    if (!done->contains("host")) return;
    outcome.hosts.push_back(done->at("host"));
    require_peer_device(session, server, outcome.hosts.back());
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (std::ranges::count(outcome.result.errors, fault.message, &Fault::message) == 0)
      session.add_error(fault);
  }
}

void start_servers(const Benchmark& benchmark, const Json& parameters, std::vector<Peer>& peers,
                   bool chooses_ports, const Stop& stop) {
  for (Peer& peer : peers) {
    peer.channel->send("run",
                       {{"benchmark", benchmark.name},
                        {"parameters", options::replace_local(benchmark.describe(), parameters)},
                        {"revision", benchmark.revision},
                        {"chooses_ports", chooses_ports},
                        {"boot_id", host::boot_id()}});
  }
  for (Peer& peer : peers) {
    const Json accepted = peer.channel->receive("accepted", stop);
    require_same_revision(benchmark, accepted, Side::server);
    peer.shares_kernel = accepted.value("shares_kernel", false);
    peer.chooses_ports = accepted.value("chooses_ports", false);
  }
}

void run_profiled(const Benchmark& benchmark, Session& session) {
  if (!session.result().parameters.contains("profile")) return benchmark.run(session);
  profile::Profiler profiler;
  session.use_profiler(&profiler);
  const Finally keep([&] {
    session.use_profiler(nullptr);
    profiler.write_into(session.result());
  });
  benchmark.run(session);
}

}  // namespace

Outcome run_as_client(const Benchmark& benchmark, const Json& parameters,
                      const std::vector<control::Channel*>& servers, RunContext context) {
  Outcome outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = parameters}};
  std::vector<Peer> peers;
  peers.reserve(servers.size());
  for (control::Channel* server : servers) peers.push_back({server});
  std::exception_ptr refusal;
  const uint64_t start = Clock::now();
  const bool is_flow = context.flow_ports != nullptr;
  try {
    start_servers(benchmark, parameters, peers, !is_flow && needs_port(benchmark, parameters),
                  Stop(context.interrupt));
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  Session session(Side::client, outcome.result, peers, std::move(context));
  try {
    if (refusal) std::rethrow_exception(refusal);
    if (!is_flow) agree_on_ports(benchmark, session);
    if (session.monitor() != nullptr) session.monitor()->note_path(start);
    run_profiled(benchmark, session);
  } catch (const std::exception&) {
    give_up(session);
  }
  outcome.hosts.push_back(session.conclude());
  for (control::Channel* server : servers) collect_from_server(session, *server, outcome);
  reconcile_errors(outcome.result);
  if (outcome.result.status != result::Status::ok && outcome.result.errors.empty()) {
    session.add_error({.message = "the server ended the run",
                       .cause = "it gave no reason",
                       .remedy = "read its output"});
  }
  return outcome;
}

}  // namespace rdmascope
