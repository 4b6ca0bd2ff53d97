#include "app/mesh_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "benchmarks/list.h"

namespace rdmascope::app {
namespace {

/// A rank takes these from its own command line; a server has its own.
constexpr std::array<std::string_view, 3> kRankOptions = {"gid-index", "bind", "cpus"};

options::Description own_mesh_options() {
  return options::describe<MeshCommandOptions>() + options::describe<mesh::MeshOptions>() +
         options::describe<report::OutputOptions>();
}

bool is_rank_option(const std::string& name) { return std::ranges::count(kRankOptions, name) > 0; }

/// Those of the settings that are the benchmark's.
options::Settings benchmark_settings(const Benchmark& benchmark, const options::Settings& settings,
                                     bool has_host_file) {
  const options::Description own = own_mesh_options();
  const options::Description offered = benchmark.describe();
  options::Settings kept;
  for (const auto& [name, text] : settings) {
    if (has_host_file && (name == "root" || name == "rank" || name == "ranks")) {
      throw usage_error("--" + name + " does not go with --hosts", "give one or the other");
    }
    if (options::find(own, name) != nullptr) continue;
    if (options::find(offered, name) == nullptr) {
      throw usage_error(fmt::format("--benchmark {} has no option --{}", benchmark.name, name),
                        fmt::format("see rdmascope {} --help", benchmark.name));
    }
    if (has_host_file && is_rank_option(name)) {
      throw usage_error("--" + name + " does not go with --hosts",
                        "give it to each rdmascope serve");
    }
    kept[name] = text;
  }
  return kept;
}

}  // namespace

options::Description describe_mesh_options() {
  options::Description all = own_mesh_options();
  const size_t own = all.size();
  for (const std::string& name : mesh::benchmark_names()) {
    for (options::Option option : benchmark_named(name, benchmarks::all()).describe()) {
      if (option.is_local && !is_rank_option(option.name)) continue;
      const auto known = std::ranges::find(all, option.name, &options::Option::name);
      if (known == all.end()) {
        option.short_name = 0;  // The benchmarks' letters clash.
        all.push_back(std::move(option));
      } else if (static_cast<size_t>(known - all.begin()) >= own && known->value != option.value) {
        known->value = nullptr;  // The default depends on the benchmark.
      }
    }
  }
  return all;
}

MeshRequest read_mesh_request(const options::Settings& settings, const Interrupt& interrupt) {
  MeshRequest request{.command = options::from_settings<MeshCommandOptions>(settings),
                      .mesh = options::from_settings<mesh::MeshOptions>(settings),
                      .output = options::from_settings<report::OutputOptions>(settings)};
  const MeshCommandOptions& command = request.command;
  if (request.mesh.slow_factor <= 1) {
    throw usage_error("--slow-factor must be over 1", "give a factor such as 1.5");
  }
  if (!command.device.empty()) {
    for (const std::string& device : split(command.device, ',')) verbs::parse_device(device);
  }
  request.figure = &mesh::figure_of(command.benchmark);
  const Benchmark& benchmark = benchmark_named(command.benchmark, benchmarks::all());
  request.points =
      make_job(benchmark, benchmark_settings(benchmark, settings, !command.hosts.empty())).points;
  for (const options::Option& option : benchmark.describe()) {
    if (!option.is_local) continue;
    for (Json& point : request.points) {
      if (is_rank_option(option.name) && point.contains(option.key())) {
        request.local_parameters[option.key()] = point[option.key()];
      }
      point.erase(option.key());
    }
  }

  const Json& first = request.points.front();
  for (const Json& point : request.points) {
    if (point.value("transport", "") != first.value("transport", "")) {
      throw usage_error("a mesh takes one --transport", "run it once for each");
    }
  }
  request.invitation = {.token = control::read_token(command.token_file, interrupt),
                        .timeout = options::from_json<CommonOptions>(first).timeout,
                        .devices = command.device,
                        .needs_device = first.value("transport", "") != "tcp"};
  if (!request.invitation.needs_device && !command.device.empty()) {
    throw usage_error("--device does not go with --transport tcp", "leave one of them out");
  }
  return request;
}

}  // namespace rdmascope::app
