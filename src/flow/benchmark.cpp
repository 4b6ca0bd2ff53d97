#include "flow/benchmark.h"

#include <fmt/ranges.h>

#include <set>

#include "base/text.h"
#include "host/files.h"

namespace rdmascope {

const Benchmark& benchmark_named(std::string_view name, const BenchmarkList& among) {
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

void validate(const Benchmark& benchmark, const Json& parameters) {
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
  if (const std::string path = parameters.value("profile", ""); !path.empty()) {
    if (path == "-") throw usage_error("--profile cannot go to standard output", "name a file");
    host::check_writable(path, "profile");
  }
  if (benchmark.validate != nullptr) benchmark.validate(parameters);
  if (!common.peer_device.empty() && !needs_port(benchmark, parameters))
    throw usage_error("--peer-device does not go with a run without RDMA", "leave it out");
}

Job make_job(const Benchmark& benchmark, const options::Settings& settings) {
  Job job{&benchmark, options::expand(benchmark.describe(), settings)};
  if (benchmark.arrange != nullptr) benchmark.arrange(job);
  for (const Json& point : job.points) validate(benchmark, point);
  return job;
}

}  // namespace rdmascope
