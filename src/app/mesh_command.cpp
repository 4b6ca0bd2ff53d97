#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "app/command_list.h"
#include "catalog/schemas.h"
#include "host/process.h"
#include "hosts/ranks.h"
#include "wire/socket.h"

namespace rdmascope::app {
namespace {

/// Where the members come from, and what they run.
struct MeshCommandOptions : RepeatOptions {
  std::string benchmark = verbs::host_may_have_cm() ? "connect" : "check";
  std::string hosts;
  LaunchOptions launch;
  GivenPlace place;
  std::optional<uint16_t> port;
  wire::TokenOptions token;
  bool allows_implicit_odp = false;
  std::string device;
  std::string expect;

  void describe(options::Table& table) {
    std::string names = flow_benchmark_names();
    table.text("benchmark", "NAME", benchmark,
               names.replace(names.rfind(','), 1, " or") + "; --help then lists its options");
    table.text("hosts", "FILE", hosts,
               "use the servers on these hosts, in place of mpirun or srun: a file, or a list "
               "such as node[01-16]");
    launch.describe(table);
    place.describe(table);
    table.count("port", port, "the servers' port (7480), or under a launcher the root's (7481)")
        .at_least(1);
    RepeatOptions::describe(table);
    token.describe(table);
    table.flag("allow-implicit-odp", allows_implicit_odp,
               "let ranks use --odp implicit, which opens all of their memory to the other ranks");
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
  /// The plan that the command is, but for where the members come from.
  Run run;
};

options::Description own_mesh_options() {
  return options::describe<MeshCommandOptions>() + options::describe<result::MeshOptions>() +
         options::describe<report::OutputOptions>() + options::describe<report::BadHostsOption>();
}

/// Those of the settings that are the benchmark's.
options::Settings benchmark_settings(const Benchmark& benchmark, const options::Settings& settings,
                                     const MeshCommandOptions& command) {
  const bool has_host_file = !command.hosts.empty();
  command.launch.check();
  const bool launches = !command.launch.launch.empty();
  if (launches && !has_host_file)
    throw usage_error("--launch needs --hosts", "give both, or neither");
  const options::Description own = own_mesh_options();
  const options::Description offered = benchmark.describe();
  options::Settings kept;
  for (const auto& [name, text] : settings) {
    if (has_host_file && options::find(options::describe<GivenPlace>(), name) != nullptr) {
      throw usage_error("--" + name + " does not go with --hosts", "give one or the other");
    }
    if (options::find(own, name) != nullptr) continue;
    if (options::find(offered, name) == nullptr) {
      throw usage_error(fmt::format("--benchmark {} has no option --{}", benchmark.name, name),
                        fmt::format("see rdmascope {} --help", benchmark.name));
    }
    if (launches && name == "bind")
      throw usage_error("--bind does not go with --launch", "choose ports with --device");
    if (has_host_file && !launches && options::find(rank_options(), name) != nullptr) {
      throw usage_error("--" + name + " does not go with --hosts",
                        "give it to each rdmascope serve");
    }
    kept[name] = text;
  }
  return kept;
}

/// Its own, and those of these benchmarks.
options::Description describe_mesh_options(const BenchmarkList& benchmarks) {
  options::Description all = own_mesh_options();
  const size_t own = all.size();
  for (const Benchmark* benchmark : benchmarks) {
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

options::Description options_of_chosen_benchmark(const options::Settings& settings) {
  const auto chosen = settings.find("benchmark");
  const std::string name =
      chosen == settings.end() ? MeshCommandOptions().benchmark : chosen->second;
  return describe_mesh_options({&flow_benchmark_named(name)});
}

MeshRequest read_mesh_request(const options::Settings& settings) {
  const auto command = options::from_settings<MeshCommandOptions>(settings);
  const Benchmark& benchmark = flow_benchmark_named(command.benchmark);
  Run run{.name = std::string(result::kMeshName),
          .jobs = {make_job(benchmark, benchmark_settings(benchmark, settings, command))},
          .options = {.token = command.token}};
  run.options.repeat = command.repeat;
  run.mesh_jobs.emplace_back(run.jobs[0], settings, command.device);
  run.expectations = judge::read_expectations(command.expect, benchmark);
  return {command, std::move(run)};
}

/// Beside that of `serve`, which may be running on the root's host.
constexpr uint16_t kMeshRootPort = wire::kDefaultPort + 1;
/// A miss of the root's name may be cached for 30 s, and an image may still be on its way.
constexpr Duration kTimeForPodsToStart = 2min;

Plan with_listed_hosts(MeshRequest request) {
  const MeshCommandOptions& command = request.command;
  request.run.hosts = host::read_hosts(command.hosts, command.port.value_or(wire::kDefaultPort));
  // A host that was drained may have left the list.
  for (host::ListedHost suspect : request.run.mesh_jobs[0].suspects) {
    if (suspect.address.port == 0) suspect.address.port = command.port.value_or(wire::kDefaultPort);
    if (std::ranges::count(request.run.hosts, lower_case(suspect.address.host),
                           [](const auto& listed) { return lower_case(listed.address.host); }) == 0)
      request.run.hosts.push_back(suspect);
  }
  return {.runs = {request.run}};
}

JobPlace find_own_place(const MeshRequest& request, const Interrupt& interrupt) {
  const auto variable = [](const char* name) -> std::string {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread runs yet
    return value == nullptr ? "" : value;
  };
  const auto pmix = [&] {
    return ask_pmix(Deadline::after(request.run.mesh_jobs[0].root.timeout), Stop(interrupt));
  };
  const auto slurm_address = [&](const std::string& node) {
    return address_of_slurm_node(node, request.run.mesh_jobs[0].root.timeout, Stop(interrupt));
  };
  return find_place(request.command.place, {variable, pmix, slurm_address});
}

int join_launched_job(MeshRequest request, const Invocation& invocation,
                      const DocumentSink& complete) {
  const MeshJob& job = request.run.mesh_jobs[0];
  const JobPlace place = find_own_place(request, invocation.interrupt);
  const host::HostAndPort root = host::parse_peer(place.root.empty() ? "0.0.0.0" : place.root,
                                                  request.command.port.value_or(kMeshRootPort));
  RootSettings members = job.root;
  members.job = place.job;
  members.token = place.ranks == 1 ? wire::Token{wire::make_challenge()}
                                   : request.command.token.read(invocation.interrupt);
  agent::MemberSettings settings{.server = {.local_parameters = job.local_parameters},
                                 .token = members.token,
                                 .allowed = agent::AllowList("any", invocation.interrupt)};
  settings.is_bound_by_launcher = !request.command.place.rank;
  if (!request.command.allows_implicit_odp)
    settings.server.admit = [](const Needs& needs) { agent::refuse_exposure(needs, "every rank"); };
  members.start_timeout = request.command.launch.start_timeout.value_or(
      std::max(members.timeout, place.may_start_late ? kTimeForPodsToStart : 0s));
  if (place.rank != 0) {
    run_rank(place, root, members, settings, invocation.interrupt);
    return 0;  // The verdict is the root's.
  }

  output_of({.runs = {request.run}}, invocation).begin();
  const auto address = host::Address::parse(root.host);
  const bool is_local = address && address->is_loopback();
  Descriptor listener = is_local ? wire::listen_on(address->with_port(root.port), SOMAXCONN)
                                 : wire::listen_everywhere(root.port, SOMAXCONN);
  host::Child own_rank([&] {
    listener.reset();
    run_rank(place, {is_local ? root.host : "127.0.0.1", root.port}, members, settings,
             host::ignore_interruptions());
    return 0;
  });
  RankListener ranks(std::move(listener), place.ranks, members, invocation.interrupt);
  request.run.await_ranks = [&](Progress& progress) { return ranks.await_ranks(progress); };
  const int exit_code = execute({.runs = {request.run}}, invocation, complete);
  own_rank.wait(Deadline::after(500ms));
  return exit_code;
}

}  // namespace

Plan plan_of_listed_mesh(const options::Settings& settings) {
  return with_listed_hosts(read_mesh_request(settings));
}

int run_mesh(const options::Settings& settings, const Invocation& invocation,
             const DocumentSink& complete) {
  const MeshRequest request = read_mesh_request(settings);
  Clock::calibrate();
  return request.command.hosts.empty() ? join_launched_job(request, invocation, complete)
                                       : execute(with_listed_hosts(request), invocation, complete);
}

Command mesh_command() {
  return {
      .name = "mesh",
      .summary = "test many hosts at once, from a host list or under mpirun or srun",
      .example =
          "rdmascope mesh --hosts 'node[01-16]' --launch ssh --benchmark bandwidth\n"
          "mpirun -n 64 rdmascope mesh --benchmark bandwidth --pattern screen",
      .options = describe_mesh_options(flow_benchmarks()),
      .run = [](const Invocation& invocation) { return run_mesh(invocation.settings, invocation); },
      .options_for_help = options_of_chosen_benchmark};
}

}  // namespace rdmascope::app
