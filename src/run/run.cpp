#include "run/run.h"

#include <fmt/format.h>

#include "base/fault_json.h"
#include "diagnosis/explain.h"
#include "host/facts.h"
#include "result/format.h"
#include "run/port_agreement.h"

namespace rdmascope {
namespace {

// Records the exception being handled, and stops the other ends.
void give_up(Session& session) {
  Fault fault = current_fault();
  for (const Peer& peer : session.peers()) peer.channel->abort_run();
  if (fault.kind == FaultKind::stopped_by_peer) {
    session.result().status = result::Status::failed;
  } else {
    session.add_error(std::move(fault));
  }
}

// Skips what an aborted run left unread. A signal leaves the peer a second to answer.
std::optional<Json> await_done(control::Channel& channel, Duration longest,
                               const Interrupt& interrupt) {
  const Deadline deadline = Deadline::after(longest);
  for (Deadline after_signal = Deadline::after(1s); !deadline.expired();) {
    if (auto done = channel.skip_to("done", Deadline::after(100ms))) return done;
    if (!interrupt.is_raised()) {
      after_signal.renew();
    } else if (after_signal.expired()) {
      break;
    }
  }
  return {};
}

// Freeing gigabytes of registered memory can take long, but a run that has waited out one silence
// must not wait out another.
Duration timeout_for_results(Session& session) {
  return has_timeout(session.result().errors) ? 500ms : session.common().timeout + 1min;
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

void note_verdict(const Json& done, ServedRun& served) {
  const auto* status = std::ranges::find(result::kStatusNames, done.value("status", "ok"));
  if (status == result::kStatusNames.end()) return;
  served.client_status = static_cast<result::Status>(status - result::kStatusNames.begin());
  served.client_reason = done.value("reason", "");
}

void collect_from_server(Session& session, control::Channel& server, Outcome& outcome) {
  try {
    if (!server.failure()) server.send("done", verdict_of(outcome.result));
    const Interrupt& interrupt = session.stop().interrupt();
    const auto done = await_done(server, timeout_for_results(session), interrupt);
    if (!done) {
      Stop{interrupt}.check();
      if (const auto outage = server.outage()) throw Error(*outage);
      if (!has_timeout(outcome.result.errors)) throw Error(stuck_server_fault(server));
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

void require_same_revision(const Benchmark& benchmark, const Json& heard, Side peer) {
  const uint32_t theirs = heard.value("revision", 1U);
  if (theirs == benchmark.revision) return;
  const std::string_view older = name_of(theirs < benchmark.revision ? peer : other(peer));
  throw Error(
      control_fault({.message = fmt::format("the two ends cannot run {} together", benchmark.name),
                     .cause = fmt::format("the {} is of an older release", older),
                     .remedy = fmt::format("upgrade rdmascope on the {}", older)}));
}

void start_servers(const Benchmark& benchmark, const Json& parameters, std::vector<Peer>& peers,
                   const Stop& stop) {
  for (Peer& peer : peers) {
    peer.channel->send("run",
                       {{"benchmark", benchmark.name},
                        {"parameters", options::replace_local(benchmark.describe(), parameters)},
                        {"revision", benchmark.revision},
                        {"chooses_ports", needs_port(benchmark, parameters)},
                        {"boot_id", host::boot_id()}});
  }
  for (Peer& peer : peers) {
    const Json accepted = peer.channel->receive("accepted", stop);
    require_same_revision(benchmark, accepted, Side::server);
    peer.shares_kernel = accepted.value("shares_kernel", false);
    peer.chooses_ports = accepted.value("chooses_ports", false);
  }
}

const Benchmark& accept_request(const Json& request, const ServerSettings& settings,
                                result::Result& result) {
  const Benchmark& benchmark =
      benchmark_named(request.at("benchmark").get<std::string>(), settings.benchmarks);
  result.benchmark = benchmark.name;
  require_same_revision(benchmark, request, Side::client);
  if (benchmark.serve == nullptr)
    throw usage_error(result.benchmark + " has no server", "run it on that host itself");
  result.parameters = options::replace_local(benchmark.describe(), request.at("parameters"),
                                             settings.local_parameters);
  validate(benchmark, result.parameters);
  if (settings.admit) settings.admit(benchmark.needs(result.parameters));
  return benchmark;
}

}  // namespace

Fault stopped_server_fault(Fault interruption) {
  interruption.kind = FaultKind::failed;
  interruption.message = "the server was told to stop";
  interruption.remedy = "start it again: rdmascope serve";
  return interruption;
}

host::Watchdog refuse_if_stuck(control::Channel& channel, Duration timeout,
                               const Interrupt& interrupt, std::string side) {
  return {timeout, interrupt, [&channel, side = std::move(side)](Fault fault) {
            fault.side = side;
            channel.refuse(diagnosis::explain(std::move(fault)));
            return 1;
          }};
}

Outcome run_as_client(const Benchmark& benchmark, const Json& parameters,
                      const std::vector<control::Channel*>& servers, RunContext context) {
  Outcome outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = parameters}};
  std::vector<Peer> peers;
  peers.reserve(servers.size());
  for (control::Channel* server : servers) peers.push_back({server});
  std::exception_ptr refusal;
  try {
    start_servers(benchmark, parameters, peers, Stop(context.interrupt));
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  Session session(Side::client, outcome.result, peers, std::move(context));
  try {
    if (refusal) std::rethrow_exception(refusal);
    agree_on_ports(benchmark, session);
    benchmark.run(session);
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

ServedRun run_as_server(control::Channel& client, const Json& request,
                        const ServerSettings& settings, const Interrupt& interrupt) {
  ServedRun served;
  result::Result& result = served.result;
  Json done;
  try {
    const Benchmark& benchmark = accept_request(request, settings, result);
    const bool shares_kernel = request.value("boot_id", "") == host::boot_id();
    const bool chooses_ports = request.value("chooses_ports", false);
    Progress unseen;
    Session session(Side::server, result, {{&client, shares_kernel, settings.may_reach}},
                    {interrupt, unseen});
    const host::Watchdog watchdog =
        refuse_if_stuck(client, session.common().timeout, interrupt, "server");
    try {
      client.send("accepted", {{"shares_kernel", shares_kernel},
                               {"revision", benchmark.revision},
                               {"chooses_ports", chooses_ports}});
      if (chooses_ports) answer_about_ports(benchmark, session, settings.findings);
      benchmark.serve(session);
    } catch (const std::exception&) {
      give_up(session);
    }
    done["host"] = session.conclude();
  } catch (const std::exception&) {
    Fault refusal = control_fault(diagnosis::explain(current_fault()));
    refusal.side = "server";
    if (refusal.kind == FaultKind::usage) refusal.kind = FaultKind::failed;
    result.add_error(refusal);
    client.abort_run();
  }
  try {
    done["result"] = result::to_json(result);
    Json& errors = done["result"]["errors"] = Json::array();
    for (const Fault& fault : result.errors) errors.push_back(fault_to_wire(fault));
    client.send("done", std::move(done));
    // The client may still be collecting from other servers; its heartbeats bound this.
    if (const auto verdict = await_done(client, 24h, interrupt)) note_verdict(*verdict, served);
  } catch (const std::exception&) {
    if (result.errors.empty()) result.add_error(diagnosis::explain(current_fault()));
  }
  return served;
}

}  // namespace rdmascope
