#include <algorithm>

#include "base/fault_json.h"
#include "diagnosis/explain.h"
#include "host/facts.h"
#include "result/format.h"
#include "run/port_agreement.h"
#include "run/run.h"
#include "run/run_steps.h"

namespace rdmascope {
namespace {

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

void note_verdict(const Json& done, ServedRun& served) {
  const auto* status = std::ranges::find(result::kStatusNames, done.value("status", "ok"));
  if (status == result::kStatusNames.end()) return;
  served.client_status = static_cast<result::Status>(status - result::kStatusNames.begin());
  served.client_reason = done.value("reason", "");
}

}  // namespace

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
                    {interrupt, unseen, {}, settings.flow_ports});
    // A mesh's member has one watchdog for all its flows.
    const bool is_flow = settings.flow_ports != nullptr;
    const auto watchdog =
        is_flow ? nullptr : refuse_if_stuck(client, session.common().timeout, interrupt, "server");
    try {
      client.send("accepted", {{"shares_kernel", shares_kernel},
                               {"revision", benchmark.revision},
                               {"chooses_ports", chooses_ports}});
      if (chooses_ports && !is_flow) answer_about_ports(benchmark, session, settings.findings);
      benchmark.serve(session);
    } catch (const std::exception&) {
      give_up(session);
    }
    if (Json facts = session.conclude(); !is_flow) done["host"] = std::move(facts);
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
    client.send("done", done);
    // The client may still be collecting from other servers; its heartbeats bound this.
    if (const auto verdict = await_done(client, 24h, interrupt)) note_verdict(*verdict, served);
  } catch (const std::exception&) {
    if (result.errors.empty()) result.add_error(diagnosis::explain(current_fault()));
  }
  return served;
}

}  // namespace rdmascope
