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
};

// Inner launchers come first: mpirun inside a Slurm job leaves Slurm's variables set.
constexpr std::array kLaunchers = {
    Launcher{"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
             "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    Launcher{"PMIx", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", ""},
    Launcher{"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""},
    Launcher{"Slurm", "SLURM_PROCID", "SLURM_NTASKS", ""},
    Launcher{"RANK and WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    Launcher{"Kubernetes", "JOB_COMPLETION_INDEX", "WORLD_SIZE", ""},
};

class PlaceFinder {
 public:
  PlaceFinder(const GivenPlace& given, const LauncherSources& sources)
      : given_(given), sources_(sources) {}

  Place find() {
    const Launcher launcher = detect();
    const auto rank = given_.rank ? given_.rank : number(launcher.rank);
    if (!rank) {
      throw usage_error("mesh found no launcher, and no --hosts",
                        "start it under mpirun or srun, give --hosts FILE, or give each process "
                        "--rank, --ranks and --root");
    }
    auto ranks = given_.ranks ? given_.ranks : number(launcher.ranks);
    if (!ranks) ranks = pmix().ranks;
    if (!ranks) throw usage_error("mesh does not know how many ranks there are", "give --ranks N");
    if (*ranks == 0 || *ranks > kMostHosts || *rank >= *ranks) {
      throw usage_error(fmt::format("there is no rank {} of {}", *rank, *ranks),
                        fmt::format("--rank counts from 0, and --ranks is at most {}", kMostHosts));
    }

    const bool all_here = *ranks == 1 || number(launcher.local_ranks) == ranks;
    Place place{launcher.name, *rank, *ranks, root(all_here)};
    if (place.root.empty() && place.rank != 0) {
      throw usage_error("the launcher does not say where rank 0 runs", "give --root HOST");
    }
    return place;
  }

 private:
  Launcher detect() const {
    Launcher first_with_rank{"the command line", "", "", ""};
    if (given_.rank) return first_with_rank;
    for (const Launcher& launcher : kLaunchers) {
      if (sources_.variable(launcher.rank).empty()) continue;
      if (!sources_.variable(launcher.ranks).empty()) return launcher;
      if (*first_with_rank.rank == '\0') first_with_rank = launcher;
    }
    return first_with_rank;
  }

  std::optional<uint32_t> number(const char* name) const {
    const std::string text = sources_.variable(name);
    const auto value = parse_plain<uint32_t>(text);
    if (!value && !text.empty()) {
      throw usage_error(fmt::format("{} is \"{}\", which is no number", name, printable(text)),
                        "unset it, or give --rank and --ranks");
    }
    return value;
  }

  const PmixJob& pmix() {
    if (!pmix_) pmix_ = sources_.variable("PMIX_RANK").empty() ? PmixJob{} : sources_.pmix();
    return *pmix_;
  }

  std::string root(bool all_here) {
    if (!given_.root.empty()) return given_.root;
    if (all_here) return "127.0.0.1";
    if (!pmix().first_host.empty()) return pmix().first_host;
    if (std::string master = sources_.variable("MASTER_ADDR"); !master.empty()) return master;
    if (std::string host = host_of_mpirun(); !host.empty()) return host;
    for (const char* name : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"}) {
      const std::vector<std::string> hosts = expand_hosts(sources_.variable(name));
      if (!hosts.empty()) return hosts.front();
    }
    return "";
  }

  /// From "3121.0;tcp://192.0.2.1,198.51.100.1:34355". Rank 0 is there unless mpirun's host has
  /// no rank, which is why PMIx is asked first.
  std::string host_of_mpirun() const {
    constexpr std::string_view kScheme = "tcp://";
    const std::string uri = sources_.variable("OMPI_MCA_orte_hnp_uri");
    const size_t scheme = uri.find(kScheme);
    if (scheme == std::string::npos) return "";
    const std::string addresses = uri.substr(scheme + kScheme.size());
    return addresses.substr(0, addresses.find_first_of(",:"));
  }

  const GivenPlace& given_;
  const LauncherSources& sources_;
  std::optional<PmixJob> pmix_;
};

}  // namespace

Place find_place(const GivenPlace& given, const LauncherSources& sources) {
  return PlaceFinder(given, sources).find();
}

}  // namespace rdmascope::mesh
