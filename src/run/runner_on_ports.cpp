#include <algorithm>
#include <array>
#include <deque>

#include "base/units.h"
#include "run/port_assignments.h"
#include "run/port_total.h"
#include "run/runner.h"
#include "run/slow_ports.h"

namespace rdmascope {
namespace {

using PortProcesses = std::deque<PortProcess>;

Json for_second_look(Json point) {
  if (point.contains("duration_ns"))
    point["duration_ns"] = std::min(point["duration_ns"].get<uint64_t>(), nanoseconds(5s));
  point.erase("interval_ns");
  return point;
}

Outcome measure_at_once(const Benchmark& benchmark, const Json& point, PortProcesses& processes,
                        Progress& progress) {
  progress.begin(std::string(benchmark.name) + " on " + format_count(processes.size(), "port"));
  std::vector<PortProcess*> all;
  for (PortProcess& process : processes) all.push_back(&process);
  const std::vector<PortOutcome> ports = measure_together(all, point);
  Outcome outcome = total_of(benchmark, point, ports);
  const auto measure_alone = [&](size_t place) {
    progress.begin(ports[place].device + " again, alone");
    return measure_together({all[place]}, for_second_look(point)).front();
  };
  name_slow_ports(*benchmark.declared, ports, measure_alone, outcome.result);
  return outcome;
}

// With one port, the result is that port's own.
PointSink with_one_port(const PortProcess::Assignment& port, PointSink sink) {
  return [port, sink = std::move(sink)](Outcome outcome) {
    const std::array one{PortOutcome{outcome, port.device,
                                     outcome.result.parameters.value("peer_device", port.device)}};
    outcome.result.details["ports"] = describe_ports(one);
    sink(std::move(outcome));
  };
}

PointSink with_omissions(const PortAssignments& assignments, PointSink sink) {
  return [&assignments, sink = std::move(sink)](Outcome outcome) {
    for (const std::string& warning : assignments.warnings) outcome.result.warn(warning);
    for (const std::string& error : assignments.errors) {
      outcome.result.add_error(
          {.message = error,
           .remedy = "see rdmascope doctor PEER --device NAME, or leave it out of --device",
           .step = outcome.result.benchmark,
           .side = "client"});
    }
    sink(std::move(outcome));
  };
}

}  // namespace

bool Runner::run_on_ports(const Job& job, Servers& servers, uint32_t repetitions, PortUse use) {
  const Benchmark& benchmark = *job.benchmark;
  const Json& first = job.points.front();
  PortAssignments assignments;
  const PointSink sink = with_omissions(assignments, point_sink());
  try {
    const host::Watchdog watchdog = watch_over(job, first, 0);
    assignments = assign_ports(benchmark, first, servers, interrupt_, progress_);
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    const bool is_of_server = !servers.names().empty() && fault.kind == FaultKind::failed;
    const auto refuse = [&](const Json& point, uint64_t /*repetition*/) {
      Outcome outcome =
          never_started(benchmark, point, is_of_server ? control_fault(fault) : fault);
      if (!fault.side.empty()) outcome.result.errors.front().side = fault.side;
      return outcome;
    };
    return repeat_points(job.points, repetitions, refuse, sink);
  }
  // With none, the usual choice of a port says best why.
  if (assignments.ports.empty()) return run_on_one_port(job, servers, repetitions, sink);
  if (assignments.ports.size() == 1) {
    Job narrowed = job;
    for (Json& point : narrowed.points) point = assignments.ports.front().applied_to(point);
    return run_on_one_port(
        narrowed, servers, repetitions,
        use == PortUse::at_once ? with_one_port(assignments.ports.front(), sink) : sink);
  }

  if (use == PortUse::in_turn) return run_in_turn(job, servers, repetitions, assignments, sink);

  assign_cpus(assignments.ports, options::from_json<CommonOptions>(first).pinned_cpus());
  PortProcesses processes;
  for (const PortProcess::Assignment& port : assignments.ports)
    processes.emplace_back(*forks_, benchmark, servers, port, interrupt_).relay_notices(progress_);
  const auto measure = [&](const Json& point, uint64_t /*repetition*/) {
    return measure_at_once(benchmark, point, processes, progress_);
  };
  return repeat_points(job.points, repetitions, measure, sink) && !interrupt_.is_raised();
}

bool Runner::run_in_turn(const Job& job, const Servers& servers, uint32_t repetitions,
                         const PortAssignments& assignments, const PointSink& sink) {
  bool can_go_on = false;
  for (const PortProcess::Assignment& port : assignments.ports) {
    progress_.begin(std::string(job.benchmark->name) + " on " + port.device);
    PortProcess process(*forks_, *job.benchmark, servers, port, interrupt_);
    process.relay_notices(progress_);
    const auto measure = [&](const Json& point, uint64_t /*repetition*/) {
      return measure_together({&process}, point).front();
    };
    can_go_on |= repeat_points(job.points, repetitions, measure, sink);
    if (interrupt_.is_raised()) return false;
  }
  return can_go_on;
}

}  // namespace rdmascope
