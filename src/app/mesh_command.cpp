#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "app/command_list.h"
#include "app/mesh_expectations.h"
#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/options.h"
#include "control/socket.h"
#include "host/process.h"
#include "mesh/agent.h"
#include "mesh/coordinator.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/host_list.h"
#include "mesh/registration.h"
#include "report/output.h"
#include "report/progress_line.h"
#include "run/exit_code.h"
#include "run/runner.h"
#include "verbs/device_filter.h"

namespace rdmascope::app {
namespace {

/// Where the members come from, and what they run.
struct MeshCommandOptions : RepeatOptions {
  std::string benchmark = "connect";
  std::string hosts;
  mesh::GivenPlace place;
  std::optional<uint16_t> port;
  std::string token_file;
  std::string device;
  std::string expect;

  void describe(options::Table& table) {
    std::string names = mesh::flow_benchmark_names();
    table.text("benchmark", "NAME", benchmark, names.replace(names.rfind(','), 1, " or"));
    table.text("hosts", "FILE", hosts, "drive the servers on these hosts, in place of a launcher");
    place.describe(table);
    table.count("port", port, "the servers' port (7480), or under a launcher the root's (7481)")
        .at_least(1);
    RepeatOptions::describe(table);
    table.text("token-file", "FILE", token_file, "the secret that all members share");
    table.text("device", "LIST", device, "use only these devices or ports; by default all")
        .names_device();
    table
        .text("expect", "EXPR", expect,
              "exit with 1 unless every flow meets this, such as 'link_fraction > 90%'")
        .repeatable();
  }
};

/// The mesh's command line, read and checked.
struct MeshRequest {
  MeshCommandOptions command;
  mesh::MeshOptions mesh;
  report::OutputOptions output;
  const Benchmark* benchmark = nullptr;
  /// Without the options that are local to a host, which stand apart.
  std::vector<Json> points;
  Json local_parameters = Json::object();
  mesh::RootSettings root;
  std::vector<mesh::FlowBound> bounds;
};

options::Description own_mesh_options() {
  return options::describe<MeshCommandOptions>() + options::describe<mesh::MeshOptions>() +
         options::describe<report::OutputOptions>();
}

/// Those that every benchmark has for its host. A rank takes them from its own command line; a
/// server has its own. The root chooses each flow's peer device.
options::Description rank_options() {
  options::Description local = options::describe<CommonOptions>();
  std::erase_if(local, [](const options::Option& option) {
    return !option.is_local || option.name == "peer-device";
  });
  return local;
}

bool needs_device(const Benchmark& benchmark, const Json& point) {
  namespace connect = benchmarks::connect;
  return &benchmark != &connect::kBenchmark ||
         options::from_json<connect::Options>(point).transport != connect::Transport::tcp;
}

/// Those of the settings that are the benchmark's.
options::Settings benchmark_settings(const Benchmark& benchmark, const options::Settings& settings,
                                     bool has_host_file) {
  const options::Description own = own_mesh_options();
  const options::Description offered = benchmark.describe();
  options::Settings kept;
  for (const auto& [name, text] : settings) {
    if (has_host_file && options::find(options::describe<mesh::GivenPlace>(), name) != nullptr) {
      throw usage_error("--" + name + " does not go with --hosts", "give one or the other");
    }
    if (options::find(own, name) != nullptr) continue;
    if (options::find(offered, name) == nullptr) {
      throw usage_error(fmt::format("--benchmark {} has no option --{}", benchmark.name, name),
                        fmt::format("see rdmascope {} --help", benchmark.name));
    }
    if (has_host_file && options::find(rank_options(), name) != nullptr) {
      throw usage_error("--" + name + " does not go with --hosts",
                        "give it to each rdmascope serve");
    }
    kept[name] = text;
  }
  return kept;
}

/// Its own, and those of all the benchmarks that it can run.
options::Description describe_mesh_options() {
  options::Description all = own_mesh_options();
  const size_t own = all.size();
  for (const Benchmark* benchmark : mesh::flow_benchmarks()) {
    for (options::Option option : benchmark->describe()) {
      if (option.is_local && options::find(rank_options(), option.name) == nullptr) continue;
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
  const verbs::DeviceFilter trial(command.device);
  const Benchmark& benchmark = mesh::flow_benchmark_named(command.benchmark);
  request.benchmark = &benchmark;
  request.bounds = read_flow_bounds(command.expect, benchmark);
  request.points =
      make_job(benchmark, benchmark_settings(benchmark, settings, !command.hosts.empty())).points;
  const Json first = request.points.front();
  for (const options::Option& option : rank_options()) {
    if (first.contains(option.key())) request.local_parameters[option.key()] = first[option.key()];
  }
  const bool uses_devices = needs_device(benchmark, first);
  const options::Description description = benchmark.describe();
  for (Json& point : request.points) {
    if (needs_device(benchmark, point) != uses_devices) {
      throw usage_error("a mesh takes one --transport", "run it once for each");
    }
    point = options::replace_local(description, std::move(point));
  }
  request.root = {.token = control::read_token(command.token_file, interrupt),
                  .timeout = timeout_of(first),
                  .devices = command.device,
                  .needs_device = uses_devices};
  if (!uses_devices && !command.device.empty()) {
    throw usage_error("--device does not go with --transport tcp", "leave one of them out");
  }
  return request;
}

/// Beside that of `serve`, which may be running on the root's host.
constexpr uint16_t kMeshRootPort = control::kDefaultPort + 1;

using FindMembers = std::function<std::vector<mesh::Member>(Progress&)>;

int lead_mesh(const MeshRequest& request, const Invocation& invocation,
              const FindMembers& find_members) {
  result::Document document = result::start_document(invocation.command_line);
  Progress progress;
  std::optional<report::ProgressLine> progress_line(std::in_place, progress, request.output);
  mesh::Membership membership(find_members(progress));
  document.hosts = membership.hosts();
  mesh::Coordinator coordinator(membership, request.mesh, progress, invocation.interrupt);
  const auto measure = [&](const Json& point, uint64_t /*repetition*/) {
    Outcome outcome{.result = coordinator.measure(*request.benchmark, point, request.bounds)};
    outcome.ends_job = !coordinator.can_go_on();
    return outcome;
  };
  repeat_points(request.points, request.command.repeat, measure, collect_into(document));
  progress_line.reset();
  const int exit_code = check_flow_bounds(
      document, exit_code_of(document.results, invocation.interrupt), invocation.interrupt);
  // Before the ranks are told to leave: a launcher may end the job as soon as one has left.
  report::publish(document, request.output);
  return exit_code;
}

int lead_servers(const MeshRequest& request, const Invocation& invocation) {
  const auto servers = mesh::read_host_file(request.command.hosts,
                                            request.command.port.value_or(control::kDefaultPort));
  request.output.check();
  return lead_mesh(request, invocation, [&](Progress& progress) {
    return mesh::connect_to_servers(servers, request.root, progress, invocation.interrupt);
  });
}

mesh::Place find_own_place(const MeshRequest& request, const Interrupt& interrupt) {
  const auto variable = [](const char* name) -> std::string {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread runs yet
    return value == nullptr ? "" : value;
  };
  const auto pmix = [&] {
    return mesh::ask_pmix(Deadline::after(request.root.timeout), Stop(interrupt));
  };
  return mesh::find_place(request.command.place, {variable, pmix});
}

int join_launched_job(const MeshRequest& request, const Invocation& invocation) {
  const mesh::Place place = find_own_place(request, invocation.interrupt);
  const host::HostAndPort root = host::parse_peer(place.root.empty() ? "0.0.0.0" : place.root,
                                                  request.command.port.value_or(kMeshRootPort));
  const mesh::AgentSettings settings{.server = {.local_parameters = request.local_parameters},
                                     .token = request.root.token,
                                     .allowed = mesh::AllowList("any", invocation.interrupt)};
  const Duration timeout = request.root.timeout;
  if (place.rank != 0) {
    mesh::run_rank(place, root, timeout, settings, invocation.interrupt);
    return 0;  // The verdict is the root's.
  }

  request.output.check();
  const auto address = host::Address::parse(root.host);
  const bool is_local = address && address->is_loopback();
  Descriptor listener = is_local ? control::listen_on(address->with_port(root.port), SOMAXCONN)
                                 : control::listen_everywhere(root.port, SOMAXCONN);
  host::Child own_rank([&] {
    listener.reset();
    mesh::run_rank(place, {is_local ? root.host : "127.0.0.1", root.port}, timeout, settings,
                   host::ignore_interruptions());
    return 0;
  });
  mesh::RankRegistry registry(std::move(listener), place.ranks, request.root, invocation.interrupt);
  const int exit_code = lead_mesh(
      request, invocation, [&](Progress& progress) { return registry.await_ranks(progress); });
  own_rank.wait(Deadline::after(500ms));
  return exit_code;
}

int run_mesh(const Invocation& invocation) {
  const MeshRequest request = read_mesh_request(invocation.settings, invocation.interrupt);
  Clock::calibrate();
  return request.command.hosts.empty() ? join_launched_job(request, invocation)
                                       : lead_servers(request, invocation);
}

}  // namespace

Command mesh_command() {
  return {.name = "mesh",
          .summary = "many hosts at once, under mpirun or srun or from a host list",
          .example = "mpirun -n 64 rdmascope mesh --benchmark bandwidth --pattern pairs",
          .options = describe_mesh_options(),
          .run = run_mesh};
}

}  // namespace rdmascope::app
