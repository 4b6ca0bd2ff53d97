#include "benchmarks/resource/resource.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "host/limits.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// The share of the time in which the threads must be at work, for a rate to be theirs together.
constexpr double kLeastOverlap = 0.6;

result::Times summary_of(const stats::Recorder& recorder) {
  const stats::Distribution samples = recorder.distribution();
  if (samples.count == 0) return {};
  return {samples.count,         static_cast<uint64_t>(samples.sum),
          samples.min,           samples.max,
          samples.mean(),        samples.percentile(50),
          samples.percentile(99)};
}

std::vector<result::PopulationBand> describe_population(const PopulationRecorder& creates,
                                                        PopulationRecorder& destroys,
                                                        uint64_t most_held) {
  std::vector<result::PopulationBand> bands;
  for (const auto& [first, last, recorder] : creates.bands()) {
    const result::Times created = summary_of(recorder);
    if (created.count == 0) continue;
    bands.push_back({first, most_held >= first ? std::min(last, most_held) : last, created,
                     summary_of(destroys.at(first))});
  }
  return bands;
}

void warn_if_apart(std::string_view step, const ActiveTime& time, uint64_t threads,
                   result::Result& result) {
  if (threads < 2 || time.nanoseconds() == 0) return;
  const double at_once =
      static_cast<double>(time.thread_nanoseconds()) / static_cast<double>(time.nanoseconds());
  if (at_once >= kLeastOverlap * static_cast<double>(threads)) return;
  result.warn(fmt::format(
      "on average {:.1f} of the {} threads were at work in {}, since they started or ended far "
      "apart, so its rate is not that of {} threads; raise --count, or see details.threads",
      at_once, threads, step, threads));
}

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

Measurement::Measurement(const Options& options, const verbs::Endpoint* endpoint, Stop& stop,
                         Progress& progress)
    : options_(options), endpoint_(endpoint), group_(options, stop, progress) {
  for (size_t thread = 0; thread < options.common.threads; ++thread) {
    workers_.emplace_back(group_, thread);
  }
}

void Measurement::run(const host::Placement& placement, std::function<void()> while_holding) {
  group_.while_holding = std::move(while_holding);
  if (const uint64_t each = kind_of(options_).descriptors; each > 0) {
    host::reserve_descriptors(options_.seeks_ceiling()
                                  ? options_.count
                                  : each * (options_.count + options_.common.threads));
  }
  const auto open_device = [&] {
    return endpoint_ == nullptr ? nullptr
                                : std::make_shared<const OpenedDevice>(options_, *endpoint_);
  };
  const bool shares_context = options_.contexts == Contexts::shared;
  const auto shared = shares_context ? open_device() : nullptr;
  host::run_threads(workers_.size(), placement, group_.stop, [&](size_t thread) {
    workers_[thread].run(shares_context ? shared : open_device());
  });
  if (const auto failure = group_.failure()) throw Error(*failure);
}

void Measurement::publish(result::Result& result) const {
  PopulationRecorder creates;
  PopulationRecorder destroys;
  SideSteps side_steps;
  std::vector<result::ThreadTimes> threads;
  std::vector<result::ThreadTimes> intervals;
  for (const Worker& worker : workers_) {
    creates.merge(worker.creates);
    destroys.merge(worker.destroys);
    for (const auto& [name, recorder] : worker.side_steps) side_steps[name].merge(recorder);
    threads.push_back({.iterations = worker.rounds_begun(),
                       .create = summary_of(worker.creates.total()),
                       .destroy = summary_of(worker.destroys.total())});
    intervals.insert(intervals.end(), worker.intervals.begin(), worker.intervals.end());
  }
  stats::Recorder created = creates.total();
  if (group_.create_failed) created.fail();
  result.add_step("create", Side::client, created);
  // A child that fails destroys its objects itself, which is not what --destroy crash measures.
  if (options_.destroy != Destroy::crash)
    result.add_step("destroy", Side::client, destroys.total());
  for (const auto& [name, recorder] : side_steps) result.add_step(name, Side::client, recorder);

  if (group_.limit) {
    result.set(kCeiling, group_.held_at_limit);
    result.details.limit = {std::string(group_.limit->name), group_.limit->cause,
                            group_.limit->remedy};
  }
  if (result.steps.empty()) return;
  derive_metrics(options_, group_.creating.nanoseconds(), group_.destroying.nanoseconds(), result);
  const uint64_t busy_threads = std::min<uint64_t>(workers_.size(), options_.count);
  warn_if_apart("create", group_.creating, busy_threads, result);
  warn_if_apart("destroy", group_.destroying, busy_threads, result);
  for (const Worker& worker : workers_)
    diagnosis::note_starvation(worker.cpu_wait, "a measuring thread", false, result);
  result.details.population =
      describe_population(creates, destroys, group_.limit ? group_.held_at_limit : options_.count);
  result.details.threads = std::move(threads);
  if (options_.interval) result.details.intervals = std::move(intervals);
}

void derive_metrics(const Options& options, uint64_t creating_ns, uint64_t destroying_ns,
                    result::Result& result) {
  const auto samples_of = [&](std::string_view name) {
    const result::Step* step = result.find_step(name);
    return step == nullptr ? 0 : step->samples.count;
  };
  uint64_t failed = 0;
  for (const result::Step& step : result.steps) failed += step.failed;
  result.elapsed_ns = creating_ns + destroying_ns;
  result.set(kCompleted, samples_of("create"));
  result.set(kFailed, failed);
  if (creating_ns > 0) result.set(kCreatesPerSecond, per_second(samples_of("create"), creating_ns));
  if (destroying_ns > 0)
    result.set(kDestroysPerSecond, per_second(samples_of("destroy"), destroying_ns));
  if (!kind_of(options).is_memory) return;
  const auto set_per_gib = [&](const Metric& metric, std::string_view step) {
    if (samples_of(step) == 0) return;
    result.set(metric, result.find_step(step)->samples.mean() * static_cast<double>(kGiB) /
                           static_cast<double>(options.size));
  };
  if (options.registration.odp != verbs::Odp::implicit) {  // an implicit region has no size
    set_per_gib(kCreateNsPerGib, "create");
    set_per_gib(kDestroyNsPerGib, "destroy");
  }
  set_per_gib(kFillNsPerGib, "fill");
  set_per_gib(kLockNsPerGib, "lock");
  set_per_gib(kPageFaultNsPerGib, "page_fault");
  set_per_gib(kPrefetchNsPerGib, "prefetch");
}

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
