#pragma once

#include <fmt/ranges.h>

#include <set>

#include "base/text.h"
#include "flow/session.h"
#include "options/settings.h"
#include "result/metric.h"
#include "verbs/fabric_options.h"

namespace rdmascope {

class Session;

enum class PeerCount { none, one, several };

/// What a run would take of a server, which holds it against its limits before it starts.
struct Needs {
  uint64_t memory_bytes = 0;
  uint64_t connections = 0;
  uint64_t threads = 1;
  Duration duration{};  // 0 where it ends by count
  /// Its peer gets a remote key to the whole process, as with an implicit ODP region.
  bool exposes_all_memory = false;
};

struct Job;

/// A benchmark, as the rest of the program knows it. It never prints and never parses.
struct Benchmark {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  PeerCount peers = PeerCount::one;
  /// For a benchmark without peers: the swept option that the words after its name give.
  std::string_view operand;

  options::Description (*describe)() = nullptr;
  /// The `kDeclared` of its metrics.h.
  const result::Declaration* declared = nullptr;
  /// Throws a usage error for options that do not go together. Both ends call it.
  void (*validate)(const Json& parameters) = nullptr;
  /// Optional: rewrites a job's points, before they are validated.
  void (*arrange)(Job& job) = nullptr;
  Needs (*needs)(const Json& parameters) = nullptr;

  void (*run)(Session& session) = nullptr;
  /// The server's half. Its steps, errors, warnings and counters join the client's result, as do
  /// those of its metrics and details whose names the client has not used.
  void (*serve)(Session& session) = nullptr;

  /// Optional: false for a run that needs no port, so that none is chosen.
  bool (*uses_rdma)(const Json& parameters) = nullptr;
  /// It says itself what is wrong with a path, so it gets the likeliest ports even if no probe
  /// passes between them.
  bool examines_path = false;
  /// It has the options of LongRunOptions, and tells its session's Monitor of its traffic.
  bool is_monitored = false;
  /// A --device that names several ports has it run on all of them at once.
  bool runs_on_all_ports = false;
};

using BenchmarkList = std::vector<const Benchmark*>;

/// Throws a usage error if there is none of that name.
inline const Benchmark& benchmark_named(std::string_view name, const BenchmarkList& among) {
  std::vector<std::string> names;
  for (const Benchmark* benchmark : among) {
    if (benchmark->name == name) return *benchmark;
    names.emplace_back(benchmark->name);
  }
  const auto meant = nearest(name, names);
  throw usage_error(fmt::format("there is no benchmark '{:.40}'", name),
                    meant ? "did you mean " + *meant + "?"
                          : fmt::format("choose from {}", fmt::join(names, ", ")));
}

inline bool needs_port(const Benchmark& benchmark, const Json& parameters) {
  return benchmark.uses_rdma == nullptr || benchmark.uses_rdma(parameters);
}

/// Throws a usage error unless `parameters` are all known, in range and fit together.
inline void validate(const Benchmark& benchmark, const Json& parameters) {
  const options::Description description = benchmark.describe();
  std::set<std::string> known;
  for (const options::Option& option : description) known.insert(option.key());
  for (const auto& [key, value] : parameters.get_ref<const Json::object_t&>()) {
    if (!known.contains(key)) {
      throw usage_error(fmt::format("{} has no option '{:.40}'", benchmark.name, key),
                        kSameVersion);
    }
  }
  options::check(description, parameters);
  const auto common = options::from_json<CommonOptions>(parameters);
  common.port.validate();
  const verbs::DeviceFilter peer_devices(common.peer_device, "--peer-device");
  for (const unsigned cpu : common.pinned_cpus()) const host::Pinning trial({cpu});
  if (parameters.value("profile", "") == "-")
    throw usage_error("--profile cannot go to standard output", "name a file");
  if (benchmark.validate != nullptr) benchmark.validate(parameters);
  if (!common.peer_device.empty() && !needs_port(benchmark, parameters))
    throw usage_error("--peer-device does not go with a run without RDMA", "leave it out");
}

/// A benchmark and the points to measure.
struct Job {
  const Benchmark* benchmark = nullptr;
  std::vector<Json> points;
  /// The points survey what the device has, so one that it lacks is no failure.
  bool is_survey = false;
};

/// Expands the sweeps and validates every point.
inline Job make_job(const Benchmark& benchmark, const options::Settings& settings) {
  Job job{&benchmark, options::expand(benchmark.describe(), settings)};
  if (benchmark.arrange != nullptr) benchmark.arrange(job);
  for (const Json& point : job.points) validate(benchmark, point);
  return job;
}

}  // namespace rdmascope
