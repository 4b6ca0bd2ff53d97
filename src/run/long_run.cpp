#include "run/long_run.h"

#include "run/monitor.h"

namespace rdmascope {
namespace {

constexpr Duration kPauseBetweenAttempts = 50ms;
constexpr size_t kMostProblemsKept = 32;

bool was_cut_off(const result::Result& result, const Monitor& monitor) {
  return result.status != result::Status::ok && result.status != result::Status::interrupted &&
         !result.errors.empty() && !monitor.has_finished_traffic();
}

// Another rail may answer while this one is down, and is not what is being measured.
Json on_same_ports(Json point, const Json& first_parameters) {
  for (const char* key : {"device", "peer_device"}) {
    if (first_parameters.contains(key)) point[key] = first_parameters[key];
  }
  return point;
}

void add_errors(result::Result& total, const result::Result& later) {
  for (Fault fault : later.errors) {
    if (fault.kind == FaultKind::unsupported) fault.kind = FaultKind::failed;
    const bool is_known = std::ranges::count(total.errors, fault.message, &Fault::message) > 0;
    if (is_known || total.errors.size() < kMostProblemsKept || fault.kind == FaultKind::interrupted)
      total.add_error(std::move(fault));
  }
}

void keep_going(const Benchmark& benchmark, const Json& point, const RunContext& context,
                const Attempt& attempt, Outcome& outcome) {
  Monitor& monitor = *context.monitor;
  const Json same_ports = on_same_ports(point, outcome.result.parameters);
  Outcome last = outcome;
  bool has_measured = true;
  while (was_cut_off(last.result, monitor)) {
    // Damaged data is reported before the failure that ended the checking.
    const std::vector<Fault>& errors = last.result.errors;
    monitor.note_failure(errors.at(errors.size() > 1 && errors.front().step == "verify" ? 1 : 0));
    if (monitor.time_left() <= 0ns) break;
    pollfd signal{context.interrupt.descriptor(), POLLIN, 0};
    poll(&signal, 1, static_cast<int>(kPauseBetweenAttempts / 1ms));
    last = attempt(same_ports, context, true);
    has_measured = !monitor.is_down();
    if (!has_measured) continue;
    add_attempt(outcome.result, last.result, *benchmark.declared);
    add_errors(outcome.result, last.result);
    for (Json& host : last.hosts) {
      if (outcome.hosts.size() < kMostProblemsKept)
        result::add_once(outcome.hosts, std::move(host));
    }
  }
  // Of the attempts that came to nothing, the last says why the outage lasts.
  if (!has_measured) add_errors(outcome.result, last.result);
  outcome.ends_job = last.ends_job;
}

}  // namespace

void add_attempt(result::Result& total, const result::Result& later,
                 const result::Declaration& declared) {
  using enum result::Unit;
  result::add_counters(total.counters, later.counters);
  for (const std::string& warning : later.warnings) {
    if (total.warnings.size() < kMostProblemsKept) total.warn(warning);
  }
  for (const result::Step& step : later.steps) total.add_step(step);
  if (later.elapsed_ns == 0) return;
  const Json earlier = std::exchange(total.metrics, Json::object());
  const uint64_t earlier_ns = std::exchange(total.elapsed_ns, total.elapsed_ns + later.elapsed_ns);
  const double weight =
      static_cast<double>(later.elapsed_ns) / static_cast<double>(total.elapsed_ns);
  for (const result::Metric* metric : declared.metrics) {
    const std::optional<double> before =
        earlier_ns == 0 ? 0 : result::number_in(earlier, metric->name);
    if (!before || !later.has(*metric)) continue;
    if (metric->unit == count || metric->unit == bytes) {
      total.set(*metric, earlier.value(metric->name, uint64_t{0}) + later.count(*metric));
    } else if (metric->unit != nanoseconds && metric->unit != ratio) {
      total.set(*metric, *before + weight * (later.number(*metric) - *before));
    }
  }
  // The rest of the details are those of one connection.
  for (auto detail = total.details.begin(); detail != total.details.end();)
    detail = detail.key().ends_with("_gpu") ? std::next(detail) : total.details.erase(detail);
}

Outcome measure_long_run(const Benchmark& benchmark, const Json& point, RunContext context,
                         const Attempt& attempt) {
  const LongRunOptions options(point);
  // Nobody sees the intervals of a mesh's flow.
  const bool is_watched = options.interval && context.flow_ports == nullptr;
  if (!benchmark.is_monitored || !(is_watched || options.keeps_going))
    return attempt(point, std::move(context), false);

  Monitor monitor(benchmark.name, options, context.progress);
  context.monitor = &monitor;
  Outcome outcome = attempt(point, context, false);
  context.start_barrier = nullptr;
  // What never worked is no outage.
  if (options.keeps_going && monitor.has_started())
    keep_going(benchmark, point, context, attempt, outcome);
  monitor.write_into(outcome.result);
  return outcome;
}

}  // namespace rdmascope
