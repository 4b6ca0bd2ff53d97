#include "doctor/doctor.h"

#include <algorithm>

#include "doctor/path.h"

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

void examine(Session& session) {
  const bool has_peer = !session.peers().empty();
  Checks checks = check_host(session.common().port);
  const Finally keep([&] { record(checks, has_peer, session.result()); });
  if (has_peer) check_path(session, checks);
}

}  // namespace

const Benchmark kBenchmark{
    .name = "doctor",
    .summary = "find out why RDMA does not work, and which command fixes it",
    .example = "rdmascope doctor node7",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate =
        [](const Json& parameters) { options::from_json<Options>(parameters).path.validate(); },
    .needs =
        [](const Json& /*parameters*/) {
          return Needs{.memory_bytes = 2 * TestQp::kLargestMessage, .connections = 1};
        },
    .run = examine,
    .serve = answer_path_checks,

    .examines_path = true};

void diagnose_without_peer(result::Result& result) {
  if (!result.details.checks.empty() || result.errors.empty()) return;
  Checks checks = check_host(options::from_json<verbs::PortOptions>(result.parameters));
  checks.push_back(Check::failed(kStages.front(), std::exchange(result.errors, {}).front()));
  record(std::move(checks), true, result);
}

}  // namespace rdmascope::doctor
