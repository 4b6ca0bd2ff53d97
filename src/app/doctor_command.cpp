#include <cstdlib>

#include "app/command_list.h"
#include "app/nccl.h"
#include "doctor/doctor.h"
#include "hosts/job_place.h"

namespace rdmascope::app {
namespace {

/// Those of a mesh that mean something to an examination.
constexpr std::array kOfACluster{"hosts", "topology", "bad-hosts", "rank", "ranks", "root"};

struct JobOption {
  enum class Job { nccl };
  std::optional<Job> job;

  void describe(options::Table& table) {
    table.choice("job", job, {"nccl"}, "test what the NCCL_* variables of this environment choose");
  }
};

/// A prolog or a probe may have a job's variables, and yet runs alone.
bool is_one_of_several_ranks(const options::Settings& settings) {
  if (settings.contains("expect") || settings.contains("quiet")) return false;
  return std::ranges::any_of(
      std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, [](const char* name) {
        const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread runs yet
        return value != nullptr && parse_plain<uint32_t>(value) > 1U;
      });
}

options::Settings as_a_screen(options::Settings settings) {
  settings.erase("job");
  settings.insert({{"benchmark", "doctor"}, {"pattern", "screen"}});
  return settings;
}

int examine_cluster(const Invocation& invocation, const options::Settings& settings) {
  if (!invocation.operands.empty())
    throw usage_error("a PEER does not go with a cluster", "give one or the other");
  if (!settings.contains("job")) return run_mesh(as_a_screen(settings), invocation);
  std::function<result::Document()> examine_again;
  if (settings.contains("hosts")) {
    examine_again = [&] {
      options::Settings own = as_a_screen(invocation.settings);
      own.erase("duration");
      const Plan plan = plan_of_listed_mesh(own);
      Runner runner(plan, invocation, [](result::Document& /*stuck*/) {});
      runner.run();
      return runner.document();
    };
  }
  return run_mesh(as_a_screen(settings), invocation,
                  [&](result::Document& document) { advise_on_nccl(document, examine_again); });
}

int run_doctor(const Invocation& invocation) {
  const bool has_job = options::from_settings<JobOption>(invocation.settings).job.has_value();
  options::Settings settings =
      has_job ? with_nccls_choices(invocation.settings) : invocation.settings;
  const auto is_given = [&](const char* name) { return settings.contains(name); };
  if (std::ranges::any_of(kOfACluster, is_given) ||
      (invocation.operands.empty() && is_one_of_several_ranks(settings)))
    return examine_cluster(invocation, settings);
  // Nobody would see those warnings, and a GPU's driver takes seconds to start.
  if (is_given("quiet") && !is_given("json")) settings["no-gpus"] = "true";
  return execute(
      {.runs = {run_of(doctor::kBenchmark, settings, invocation.operands)}}, invocation,
      [](result::Document& document) { doctor::diagnose_without_peer(document.results.front()); });
}

}  // namespace

Command doctor_command() {
  Command command = benchmark_command(doctor::kBenchmark);
  std::erase_if(command.options, [](const options::Option& option) {
    return option.is_for_measuring && option.name != "expect";
  });
  const options::Description of_a_mesh = mesh_command().options;
  for (const char* name : kOfACluster) command.options.push_back(*options::find(of_a_mesh, name));
  command.options = command.options + options::describe<JobOption>();
  command.run = run_doctor;
  return command;
}

}  // namespace rdmascope::app
