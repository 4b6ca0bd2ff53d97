#include "app/mesh_job.h"

#include <set>

#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/options.h"
#include "mesh/registration.h"
#include "mesh/server_calls.h"
#include "verbs/device_filter.h"

namespace rdmascope::app {
namespace {

bool needs_device(const Benchmark& benchmark, const Json& point) {
  namespace connect = benchmarks::connect;
  return &benchmark != &connect::kBenchmark ||
         options::from_json<connect::Options>(point).transport != connect::Transport::tcp;
}

}  // namespace

options::Description rank_options() {
  options::Description local = options::describe<CommonOptions>();
  std::erase_if(local, [](const options::Option& option) {
    return !option.is_local || option.name == "peer-device";
  });
  return local;
}

MeshJob::MeshJob(Job job, const options::Settings& settings, const std::string& devices)
    : benchmark(job.benchmark),
      options(options::from_settings<mesh::MeshOptions>(settings)),
      points(std::move(job.points)) {
  options.take_defaults_of_pattern(settings);
  if (options.slow_factor <= 1)
    throw usage_error("--slow-factor must be over 1", "give a factor such as 1.5");
  const verbs::DeviceFilter trial(devices);
  const Json first = points.front();
  for (const options::Option& option : rank_options()) {
    if (option.name != "device" && first.contains(option.key()))
      local_parameters[option.key()] = first[option.key()];
  }
  const bool uses_devices = needs_device(*benchmark, first);
  const options::Description description = benchmark->describe();
  for (Json& point : points) {
    if (needs_device(*benchmark, point) != uses_devices)
      throw usage_error("a mesh takes one --transport", "run it once for each");
    point = options::replace_local(description, std::move(point));
  }
  if (!uses_devices && !devices.empty())
    throw usage_error("--device does not go with --transport tcp", "leave one of them out");
  root = {.timeout = timeout_of(first),
          .start_timeout = timeout_of(first),
          .devices = devices,
          .needs_device = uses_devices};
}

void MeshLead::run_into(result::Document& document, const DocumentSink& after_each_point) {
  const auto measure = [&](const Json& point, uint64_t /*repetition*/) {
    Outcome outcome{.result = coordinator_.measure(*job_.benchmark, point, job_.bounds)};
    outcome.ends_job = !coordinator_.can_go_on();
    return outcome;
  };
  repeat_points(job_.points, job_.repeat, measure, collect_into(document, after_each_point));
  std::set<Json> known(document.hosts.begin(), document.hosts.end());
  for (Json& host : membership_.hosts()) {
    if (!known.contains(host)) document.hosts.push_back(std::move(host));
  }
}

void MeshServers::start(const MeshJob& job, const Interrupt& interrupt) {
  // Nobody chooses a port that only root may open for a server of the moment.
  std::set<std::string> seen;
  std::vector<LaunchTarget> targets;
  for (mesh::ListedHost& host : hosts_) {
    host.address.port = host.port_if_slots.value_or(host.address.port);
    if (seen.insert(host.address.text()).second) targets.push_back(host);
  }
  mesh::check_open_files(targets.size(), 2);
  launched_.emplace(launch_, targets, job.local_parameters, job.root.timeout, interrupt);
}

std::vector<mesh::Member> MeshServers::call(const MeshJob& job, Progress& progress,
                                            const Interrupt& interrupt) {
  if (launch_.launch.empty())
    return mesh::connect_to_servers(hosts_, job.root, progress, interrupt);
  progress.begin("starting the servers");
  if (!launched_) start(job, interrupt);
  const LaunchedServers& launched = launched_.value();
  std::vector<mesh::ListedHost> started;
  for (const auto& [address, failure] : launched.starts()) {
    if (!failure) started.push_back({{address}});
  }
  mesh::RootSettings root = job.root;
  root.token = launched.token();
  std::vector<mesh::Member> called = mesh::connect_to_servers(started, root, progress, interrupt);
  std::vector<mesh::Member> members;
  auto next = called.begin();
  for (const auto& [address, failure] : launched.starts()) {
    members.push_back(
        failure ? mesh::Member{.host = address.host, .port = address.port, .absence = failure}
                : std::move(*next++));
  }
  return members;
}

}  // namespace rdmascope::app
