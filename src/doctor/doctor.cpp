#include "doctor/doctor.h"

#include <algorithm>

#include "doctor/path.h"
#include "flow/examination.h"
#include "verbs/gid_rule.h"

namespace rdmascope::doctor {
namespace {

void record(Checks checks, bool has_peer, result::Result& result) {
  for (const char* stage : kStages) {
    if (has_peer && std::ranges::count(checks, stage, &Check::name) == 0) {
      checks.push_back(Check::skipped(stage, "not reached"));
    }
  }

  for (Check& check : checks) {
    if (check.fault.side.empty()) check.fault.side = "client";
    check.fault.step = check.name;
    result.details.checks.push_back({check.name, check.fault.side, check.status,
                                     check.fault.message, check.fault.cause, check.fault.remedy});
    if (check.status == Health::failed) result.add_error(check.fault);
  }
}

/// A round waits for its slowest flow, and the mesh runs a bad one again.
constexpr Duration kPatienceOfAFlow = 400ms;

void probe_one_path(Session& session) {
  const verbs::Port& port = session.endpoint().port;
  if (!experiments::can_examine(port.fabric())) {
    throw unsupported_error(port.name() + " cannot be probed", "iWARP has only TCP connections",
                            "use rdmascope mesh --benchmark check");
  }
  session.await_start();
  const experiments::Conclusion found = experiments::examine(
      bench_of(session), {.only_label = session.options<Options>().flow_label.value_or(0),
                          .patience = kPatienceOfAFlow});
  if (!found.note.empty()) session.result().warn(found.note);
  // The mesh weighs losses against those of its other flows.
  if (found.fault && found.fault->step != experiments::kByChance)
    return session.add_error(*found.fault);
  result::Result& result = session.result();
  result.set(kMessages, found.sent - found.lost);
  result.set(traffic::kLost, found.lost);
  result.set(kDelivered, 1 - static_cast<double>(found.lost) /
                                 static_cast<double>(std::max<uint64_t>(found.sent, 1)));
  result.set(kPorts, session.devices_in_run().size());
  record_port(port, *session.ports().kept->baseline().counters, result);
}

void examine(Session& session) {
  if (session.kept_device()) return probe_one_path(session);
  const auto options = session.options<Options>();
  const bool has_peer = !session.peers().empty();
  std::vector<verbs::Port> ports;
  Checks checks = check_host(options, &ports);
  const Finally keep([&] { record(checks, has_peer, session.result()); });
  std::ranges::move(check_links(ports, options, session.stop(), session.result()),
                    std::back_inserter(checks));
  if (has_peer) check_path(session, checks);
}

void assist(Session& session) {
  session.kept_device() ? experiments::assist(bench_of(session)) : answer_path_checks(session);
}

}  // namespace

const Benchmark kBenchmark{
    .name = "doctor",
    .summary = "find out why RDMA does not work, and which command fixes it",
    .example =
        "rdmascope doctor node7\nrdmascope doctor --hosts 'node[01-16]' --launch ssh\n"
        "rdmascope doctor --expect 'ports == 8' --expect 'line_rate >= 400Gb/s' --quiet",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate =
        [](const Json& parameters) {
          const auto options = options::from_json<Options>(parameters);
          options.path.validate();
          if (!options.gid_rule.empty()) const verbs::GidRule trial(options.gid_rule);
        },
    .needs =
        [](const Json& /*parameters*/) {
          return Needs{.memory_bytes = 2 * TestQp::kLargestMessage, .connections = 1};
        },
    .run = examine,
    .serve = assist,

    .examines_path = true};

void diagnose_without_peer(result::Result& result) {
  if (!result.details.checks.empty() || result.errors.empty()) return;
  Checks checks = check_host(options::from_json<Options>(result.parameters));
  checks.push_back(Check::failed(kStages.front(), std::exchange(result.errors, {}).front()));
  record(std::move(checks), true, result);
}

}  // namespace rdmascope::doctor
