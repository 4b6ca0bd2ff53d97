#include "benchmarks/resource/measurement.h"

#include <fmt/format.h>

#include "base/units.h"
#include "benchmarks/resource/metrics.h"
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
  for (const Worker& worker : workers_) {
    if (const auto warning = worker.cpu_wait.warning("a measuring thread")) {
      result.warn(*warning);
      break;
    }
  }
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

}  // namespace rdmascope::benchmarks::resource
