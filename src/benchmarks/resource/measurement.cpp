#include "benchmarks/resource/measurement.h"

#include "base/units.h"
#include "host/limits.h"

namespace rdmascope::benchmarks::resource {
namespace {

constexpr std::string_view kSide = "client";

Json summary_of(const stats::Recorder& recorder) {
  const stats::Distribution samples = recorder.distribution();
  Json summary =
      Tally{samples.count, static_cast<uint64_t>(samples.sum), samples.min, samples.max}.to_json();
  if (samples.count == 0) return summary;
  summary["mean_ns"] = samples.mean();
  summary["p50_ns"] = samples.percentile(50);
  summary["p99_ns"] = samples.percentile(99);
  return summary;
}

Json describe_population(const PopulationRecorder& creates, PopulationRecorder& destroys,
                         uint64_t most_held) {
  Json bands = Json::array();
  for (const auto& [first, last, recorder] : creates.bands()) {
    const Json created = summary_of(recorder);
    if (created["count"] == 0) continue;
    bands.push_back({{"first", first},
                     {"last", most_held >= first ? std::min(last, most_held) : last},
                     {"create", created},
                     {"destroy", summary_of(destroys.at(first))}});
  }
  return bands;
}

}  // namespace

Measurement::Measurement(const Options& options, const verbs::Endpoint* endpoint, Stop& stop,
                         Progress& progress)
    : options_(options), endpoint_(endpoint), crew_(options, stop, progress) {
  for (size_t thread = 0; thread < options.common.threads; ++thread) {
    workers_.emplace_back(crew_, thread);
  }
}

std::shared_ptr<const Workbench> Measurement::open_workbench() const {
  if (endpoint_ == nullptr) return nullptr;
  return std::make_shared<const Workbench>(options_, *endpoint_);
}

void Measurement::run(const host::Placement& placement, std::function<void()> while_holding) {
  crew_.while_holding = std::move(while_holding);
  if (const uint64_t each = kind_of(options_).descriptors; each > 0) {
    host::reserve_descriptors(options_.seeks_ceiling()
                                  ? options_.count
                                  : each * (options_.count + options_.common.threads));
  }
  const bool shares_context = options_.contexts == Contexts::shared;
  const auto shared = shares_context ? open_workbench() : nullptr;
  host::run_threads(workers_.size(), placement, crew_.stop, [&](size_t thread) {
    workers_[thread].run(shares_context ? shared : open_workbench());
  });
  if (const auto failure = crew_.failure()) throw Error(*failure);
}

void Measurement::publish(result::Result& result) const {
  PopulationRecorder creates;
  PopulationRecorder destroys;
  Json threads = Json::array();
  Json intervals = Json::array();
  for (const Worker& worker : workers_) {
    creates.merge(worker.creates);
    destroys.merge(worker.destroys);
    threads.push_back({{"iterations", worker.rounds_begun()},
                       {"create", summary_of(worker.creates.total())},
                       {"destroy", summary_of(worker.destroys.total())}});
    intervals.insert(intervals.end(), worker.intervals.begin(), worker.intervals.end());
  }
  stats::Recorder created = creates.total();
  const auto failure = crew_.failure();
  if (failure && failure->step == "create" && failure->kind == FaultKind::failed) created.fail();
  result.add_step("create", kSide, created);
  result.add_step("destroy", kSide, destroys.total());

  SideSteps side_steps;
  for (const Worker& worker : workers_) {
    for (const auto& [name, recorder] : worker.side_steps) side_steps[name].merge(recorder);
  }
  for (const auto& [name, recorder] : side_steps) result.add_step(name, kSide, recorder);

  if (crew_.limit) {
    result.metrics["ceiling"] = crew_.held_at_limit;
    result.details["limit"] = {{"name", crew_.limit->name},
                               {"cause", crew_.limit->cause},
                               {"remedy", crew_.limit->remedy}};
  }
  if (result.steps.empty()) return;
  derive_metrics(options_, crew_.creating.nanoseconds(), crew_.destroying.nanoseconds(), result);
  result.details["population"] =
      describe_population(creates, destroys, crew_.limit ? crew_.held_at_limit : options_.count);
  result.details["threads"] = std::move(threads);
  if (options_.interval) result.details["intervals"] = std::move(intervals);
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
  result.metrics["completed"] = samples_of("create");
  result.metrics["failed"] = failed;
  if (creating_ns > 0) {
    result.metrics["creates_per_second"] = per_second(samples_of("create"), creating_ns);
  }
  if (destroying_ns > 0) {
    result.metrics["destroys_per_second"] = per_second(samples_of("destroy"), destroying_ns);
  }
  if (!kind_of(options).is_memory) return;
  for (const result::Step& step : result.steps) {
    const bool is_call = step.name == "create" || step.name == "destroy";
    // An implicit region has no size, and a clean-up covers all regions.
    if (is_call && options.registration.odp == verbs::Odp::implicit) continue;
    if (step.samples.count == 0 || step.name.ends_with("cleanup")) continue;
    result.metrics[step.name + "_ns_per_gib"] =
        step.samples.mean() * static_cast<double>(kGiB) / static_cast<double>(options.size);
  }
}

}  // namespace rdmascope::benchmarks::resource
