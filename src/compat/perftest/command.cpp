#include <fmt/format.h>

#include "base/text.h"
#include "compat/common.h"
#include "compat/perftest/meeting.h"
#include "report/output.h"
#include "traffic/warnings.h"

namespace rdmascope::compat {
namespace perftest {
namespace {

result::Result blank_result(const Test& test) {
  result::Result result{.benchmark = test.is_latency() ? "latency" : "bandwidth",
                        .parameters = options::to_json(test.path),
                        .warnings = test.warnings};
  const datapath::WorkloadOptions work = test.workload();
  result.parameters.update(
      {{"op", datapath::traits_of(test.op).name},
       {"size", test.sizes().front()},
       {"qp_type", datapath::kTransports.at(static_cast<size_t>(test.connection)).name},
       {"join", test.joins_by_cm ? "cm" : "manual"},
       {"wait", test.uses_events ? "event" : "poll"},
       {"srq", test.uses_srq},
       {"wire", "perftest"},
       {"role", name_of(test.side)},
       {"timeout_ns", nanoseconds(test.timeout)}});
  if (work.iterations) result.parameters["iterations"] = *work.iterations;
  if (!test.is_latency()) result.parameters["bidirectional"] = test.is_bidirectional;
  return result;
}

// The diagnosis of a work request knows nothing of a peer that has left, or has other options.
Fault in_the_light_of(const RemoteEnd& peer, const Test& test, Fault fault) {
  if (fault.call_kind != CallKind::polls) return fault;
  if (fault.error_number == EREMOTEIO && !peer.is_stand_in()) {
    fault.cause +=
        fmt::format("; most often the other end is not {}, or has a smaller -s", test.program.name);
    fault.remedy = "start the same program with the same options at both ends";
  } else if ((fault.symptom != Symptom::none || fault.is_own_timeout()) && peer.has_left()) {
    fault.symptom = Symptom::none;
    fault.cause = "the other end has left: it failed, or was stopped";
    fault.remedy = "read its output";
  }
  return fault;
}

void run_end(const Test& test, Session& session, result::Document& document) {
  Meeting meeting(test, session, document);
  try {
    (test.is_latency() ? run_latency : run_bandwidth)(test, session, meeting);
  } catch (const Error& error) {
    if (error.fault().kind != FaultKind::failed) throw;
    throw Error(traffic::with_evidence(in_the_light_of(meeting.peer(), test, error.fault()),
                                       session, meeting.qps().context()));
  }
}

// Wrappers run every transport that the help lists.
options::Description options_of(const Program& program, options::Description all) {
  std::ranges::find(all, "connection", &options::Option::name)->value_name =
      program.op == Operation::send    ? "RC/UC/UD"
      : program.op == Operation::write ? "RC/UC"
                                       : "RC";
  return all;
}

int run(const Program& program, const Invocation& invocation) {
  auto flags = options::from_settings<Flags>(invocation.settings);
  if (flags.shows_version) {
    fmt::print("Version: {}\n", kVersion);
    return 0;
  }
  if (!invocation.operands.empty()) flags.server = invocation.operands.front();
  if (!invocation.operands.empty() && flags.server.empty())
    throw usage_error("HOST is empty", "give the server's name, or no HOST to be the server");
  if (flags.writes_json)
    flags.other_files = {{"out_json_file", flags.json_path, report::FileKind::perftest}};
  const Test test(program, flags);
  return run_and_publish(
      invocation, test, test.is_latency() ? "latency" : "bandwidth",
      [&](result::Document& document) {
        if (test.reports_cycles && !Clock::counts_cycles()) {
          throw unsupported_error("-C cannot give cycles here",
                                  "this CPU has no cycle counter that keeps time", "leave -C out");
        }
        result::Result last =
            measure_alone(blank_result(test), test.side, invocation.interrupt, {}, document,
                          [&](Session& session) { run_end(test, session, document); });
        document.results.push_back(std::move(last));
      });
}

}  // namespace
}  // namespace perftest

std::vector<Command> perftest_commands() {
  const options::Description description = options::describe<perftest::Flags>();
  std::vector<Command> commands;
  commands.reserve(perftest::kPrograms.size());
  for (const perftest::Program& program : perftest::kPrograms) {
    commands.push_back(
        {.name = std::string(program.name),
         .summary = fmt::format("{} of {}, with perftest's flags, table and protocol",
                                program.is_latency ? "latency" : "bandwidth",
                                datapath::traits_of(program.op).noun),
         .example =
             fmt::format("rdmascope {0} -d mlx5_0\nrdmascope {0} -d mlx5_0 node7", program.name),
         .operands = "[HOST]",
         .options = perftest::options_of(program, description),
         .run = [&program](
                    const Invocation& invocation) { return perftest::run(program, invocation); },
         .is_stand_in = true,
         .operand = {.refers_to = options::Refers::host},
         .read_arguments = perftest::read_arguments,
         .spells_values_as_perftest = true});
  }
  return commands;
}

}  // namespace rdmascope::compat
