#include "benchmarks/resource/resource.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include "base/units.h"
#include "benchmarks/resource/measurement.h"
#include "benchmarks/resource/metrics.h"
#include "diagnosis/explain.h"
#include "host/limits.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// The options that mean nothing to a kind, with their defaults.
options::Description options_foreign_to(const Kind& kind) {
  Options defaults;
  options::Table table;
  if (!kind.is_memory) defaults.describe_memory(table);
  options::Description foreign = table.take();
  const options::Description all = options::describe<Options>();
  const auto unless = [&](bool applies, std::string_view name) {
    if (!applies) foreign.push_back(*options::find(all, name));
  };
  unless(kind.is_queue, "entries");
  unless(kind.with_devx != nullptr, "devx");
  unless(kind.changes_regions, "change");
  return foreign;
}

Error no_raw_destroy_error(const Kind& kind) {
  return unsupported_error(fmt::format("--destroy ioctl does not cover {}", kind.name),
                           "only the library destroys one",
                           "use it with pd, mr, mw, ah, xrcd, rqit, flow, or cq --devx");
}

// The points of "all" come last, once for each kind.
std::vector<Json> spell_out_all(Job& job) {
  std::vector<Json> points;
  std::vector<Json> of_all;
  for (const Json& point : job.points)
    (options::from_json<Options>(point).kind == KindIndex::all ? of_all : points).push_back(point);
  for (const std::string& name : names_in_all()) {
    for (const Json& point : of_all) points.emplace_back(point)["kind"] = name;
  }
  job.is_survey = !of_all.empty();
  return points;
}

// An option that one of the job's kinds heeds is taken from the others, so that a sweep of sizes
// measures a PD once. One that none heeds stays, to be warned about.
void arrange_points(Job& job) {
  std::vector<Json> points = spell_out_all(job);
  std::vector<options::Description> foreign;
  std::map<std::string, size_t> ignored_by;
  for (const Json& point : points) {
    const auto options = options::from_json<Options>(point);
    const Kind& kind = kind_of(options);
    if (!job.is_survey && options.destroy == Destroy::ioctl && !kind.raw_destroy) {
      const Fault fault = no_raw_destroy_error(kind).fault();
      throw usage_error(fault.message, fault.remedy);
    }
    for (const auto& option : foreign.emplace_back(options_foreign_to(kind))) {
      ++ignored_by[option.key()];
    }
  }
  job.points.clear();
  for (size_t index = 0; index < points.size(); ++index) {
    for (const options::Option& option : foreign[index]) {
      if (ignored_by[option.key()] < points.size()) points[index].erase(option.key());
    }
    if (std::ranges::count(job.points, points[index]) == 0) job.points.push_back(points[index]);
  }
}

void drop_foreign_options(const Kind& kind, result::Result& result) {
  for (const options::Option& option : options_foreign_to(kind)) {
    if (result.parameters.value(option.key(), option.value) != option.value) {
      result.warn(fmt::format("--{} has no effect on {}", option.name, kind.name));
    }
    result.parameters.erase(option.key());
  }
}

void warn_about_options(const Options& options, Session& session) {
  result::Result& result = session.result();
  const uint64_t threads = options.common.threads;
  const host::CpuList pinned = options.common.pinned_cpus();
  if (const size_t cpus = (pinned.empty() ? host::allowed_cpus() : pinned).size(); threads > cpus) {
    result.warn(fmt::format(
        "{} threads share {}, so their times include waiting for one; use fewer threads", threads,
        format_count(cpus, "CPU")));
  }
  if (options.count < threads) {
    result.warn("--count is shared among the threads, and leaves some of them idle; raise it");
  }
  if (options.memlock && host::has_capability(CAP_IPC_LOCK)) {
    result.warn("--memlock does not bind a process that has CAP_IPC_LOCK; add --drop-ipc-lock");
  }
  if (options.interval && options.destroy == Destroy::crash) {
    result.warn("--interval has no effect with --destroy crash");
  }
}

void measure_point(Options& options, Session& session) {
  const Kind& kind = kind_of(options);
  const verbs::Endpoint* endpoint = kind.needs_device ? &session.endpoint() : nullptr;
  if (options.destroy == Destroy::ioctl && !kind.raw_destroy) throw no_raw_destroy_error(kind);
  if (kind.is_memory) {
    use_gpu(session, options.memory);
    require_region_memory(options,
                          options.seeks_ceiling() ? options.common.threads : options.count);
  }
  const Uint128 objects = Uint128{options.count} * options.iterations;
  session.progress().begin(std::string(kind.name),
                           objects < options::kMax ? static_cast<uint64_t>(objects) : 0);
  if (options.destroy == Destroy::crash) {
    measure_crashes(options, session);
    return;
  }
  Measurement measurement(options, endpoint, session.stop(), session.progress());
  measurement.use_profiler(session.profiler());
  const Finally publish([&] { measurement.publish(session.result()); });
  measurement.run(session.placement());
}

void run_point(Session& session) {
  drop_foreign_options(kind_of(session.options<Options>()), session.result());
  auto options = session.options<Options>();
  const Kind& kind = kind_of(options);
  if (kind.hides_handles && options.destroy == Destroy::ioctl && options.common.threads > 1) {
    // The kernel lists a whole context's handles, so threads cannot tell theirs apart in one.
    options.contexts = Contexts::each;
    session.result().parameters["contexts"] = "each";
  }
  const ScopedLockLimit lock_limit(options);
  warn_about_options(options, session);
  try {
    measure_point(options, session);
  } catch (const std::exception&) {
    // Here, since the explanation reads the limits that are about to be restored.
    throw Error(diagnosis::explain(current_fault()));
  }
}

}  // namespace

const Benchmark kBenchmark{
    .name = "resource",
    .summary = "create and destroy verbs objects on this host",
    .example = "rdmascope resource mr --size 4K..1G",
    .peers = PeerCount::none,
    .operand = "kind",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = [](const Json& parameters) { options::from_json<Options>(parameters).validate(); },
    .arrange = arrange_points,
    .run = run_point};

}  // namespace rdmascope::benchmarks::resource
