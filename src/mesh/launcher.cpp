#include "mesh/launcher.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "mesh/host_list.h"

namespace rdmascope::mesh {
namespace {

struct Launcher {
  const char* name;
  const char* rank;
  const char* ranks;
  const char* local_ranks;
  /// A variable that must be set too.
  const char* mark = nullptr;
};

// Inner launchers come first: mpirun inside a Slurm job leaves Slurm's variables set.
constexpr std::array kLaunchers = {
    Launcher{"torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    Launcher{"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
             "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    Launcher{"PMIx", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", ""},
    Launcher{"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""},
    Launcher{"Slurm", "SLURM_PROCID", "SLURM_NTASKS", ""},
    Launcher{"RANK and WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    Launcher{"Kubernetes", "JOB_COMPLETION_INDEX", "WORLD_SIZE", ""},
};

Launcher detect_launcher(const GivenPlace& given, const LauncherSources& sources) {
  Launcher first_with_rank{"the command line", "", "", ""};
  if (given.rank) return first_with_rank;
  for (const Launcher& launcher : kLaunchers) {
    if (sources.variable(launcher.rank).empty()) continue;
    if (launcher.mark != nullptr && sources.variable(launcher.mark).empty()) continue;
    if (!sources.variable(launcher.ranks).empty()) return launcher;
    if (*first_with_rank.rank == '\0') first_with_rank = launcher;
  }
  return first_with_rank;
}

std::optional<uint32_t> number_in_variable(const LauncherSources& sources, const char* name) {
  const std::string text = sources.variable(name);
  const auto value = parse_plain<uint32_t>(text);
  if (!value && !text.empty()) {
    throw usage_error(fmt::format("{} is \"{}\", which is no number", name, printable(text)),
                      "unset it, or give --rank and --ranks");
  }
  return value;
}

/// From "3121.0;tcp://192.0.2.1,198.51.100.1:34355". Rank 0 is there unless mpirun's host has
/// no rank, which is why PMIx is asked first.
std::string host_of_mpirun(const LauncherSources& sources) {
  constexpr std::string_view kScheme = "tcp://";
  const std::string uri = sources.variable("OMPI_MCA_orte_hnp_uri");
  const size_t scheme = uri.find(kScheme);
  if (scheme == std::string::npos) return "";
  const std::string addresses = uri.substr(scheme + kScheme.size());
  return addresses.substr(0, addresses.find_first_of(",:"));
}

std::string root_in_variables(const LauncherSources& sources) {
  if (std::string master = sources.variable("MASTER_ADDR"); !master.empty()) return master;
  if (std::string host = host_of_mpirun(sources); !host.empty()) return host;
  for (const char* name : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"}) {
    const std::vector<std::string> hosts = expand_hosts(sources.variable(name));
    if (!hosts.empty()) return hosts.front();
  }
  return "";
}

}  // namespace

Place find_place(const GivenPlace& given, const LauncherSources& sources) {
  auto pmix = [&sources, job = std::optional<PmixJob>()]() mutable {
    if (!job) job = sources.variable("PMIX_RANK").empty() ? PmixJob{} : sources.pmix();
    return *job;
  };
  const Launcher launcher = detect_launcher(given, sources);
  const auto rank = given.rank ? given.rank : number_in_variable(sources, launcher.rank);
  if (!rank) {
    throw usage_error("mesh found no launcher, and no --hosts",
                      "start it under mpirun or srun, give --hosts FILE, or give each process "
                      "--rank, --ranks and --root");
  }
  auto ranks = given.ranks ? given.ranks : number_in_variable(sources, launcher.ranks);
  if (!ranks) ranks = pmix().ranks;
  if (!ranks) throw usage_error("mesh does not know how many ranks there are", "give --ranks N");
  if (*ranks == 0 || *ranks > kMostHosts || *rank >= *ranks) {
    throw usage_error(fmt::format("there is no rank {} of {}", *rank, *ranks),
                      fmt::format("--rank counts from 0, and --ranks is at most {}", kMostHosts));
  }

  const bool all_here = *ranks == 1 || number_in_variable(sources, launcher.local_ranks) == ranks;
  Place place{launcher.name, *rank, *ranks, given.root};
  place.may_start_late = !sources.variable("KUBERNETES_SERVICE_HOST").empty();
  if (place.root.empty() && all_here) place.root = "127.0.0.1";
  // An outer launcher's first task need not be the one in which torchrun has put rank 0.
  if (place.root.empty() && launcher.mark == nullptr) place.root = pmix().first_host;
  if (place.root.empty()) place.root = root_in_variables(sources);
  if (place.root.empty() && place.rank != 0) {
    throw usage_error("the launcher does not say where rank 0 runs", "give --root HOST");
  }
  return place;
}

}  // namespace rdmascope::mesh
