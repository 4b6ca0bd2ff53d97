#include "hosts/job_place.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/text.h"
#include "host/host_list.h"
#include "host/library.h"
#include "host/process.h"

namespace rdmascope {
namespace {

// The part of the PMIx standard's ABI that two look-ups need. The library is loaded at run time,
// so that one binary serves hosts with and without it.
struct PmixProcess {
  std::array<char, 256> job;
  uint32_t rank;
};

struct PmixValue {
  uint16_t type;
  union {
    const char* text;
    uint32_t number;
  };
};

constexpr uint16_t kPmixString = 3;
constexpr uint16_t kPmixUint32 = 14;
constexpr uint32_t kPmixWholeJob = UINT32_MAX - 1;

template <typename Function>
Function* pmix_function(const char* name) {
  // Open MPI 5 brings its own, off the loader's path.
  const char* folder = std::getenv("OMPI_LIBDIR_LOC");
  const std::string own = fmt::format("{}/libpmix.so.2", folder != nullptr ? folder : "");
  return host::function_of<Function>(access(own.c_str(), R_OK) == 0 ? own.c_str() : "libpmix.so.2",
                                     name);
}

/// "HOST RANKS", of which either may be empty.
std::string look_up_job() {
  auto* init = pmix_function<int(PmixProcess*, void*, size_t)>("PMIx_Init");
  auto* finalize = pmix_function<int(void*, size_t)>("PMIx_Finalize");
  auto* get =
      pmix_function<int(const PmixProcess*, const char*, void*, size_t, PmixValue**)>("PMIx_Get");
  PmixProcess process{};
  if (init == nullptr || finalize == nullptr || get == nullptr || init(&process, nullptr, 0) != 0)
    return "";

  const auto value_of = [&](uint32_t rank, const char* key, uint16_t type) {
    process.rank = rank;
    PmixValue* value = nullptr;
    const bool found = get(&process, key, nullptr, 0, &value) == 0 && value->type == type;
    return found ? value : nullptr;
  };
  const PmixValue* name = value_of(0, "pmix.hname", kPmixString);
  const PmixValue* size = value_of(kPmixWholeJob, "pmix.job.size", kPmixUint32);
  std::string answer = fmt::format("{} {}", name != nullptr ? name->text : "",
                                   size != nullptr ? std::to_string(size->number) : "");
  finalize(nullptr, 0);
  return answer;
}

struct RankVariables {
  const char* name;
  const char* rank;
  const char* ranks;
  const char* local_ranks;
  const char* job = "";
  /// A variable that must be set too.
  const char* mark = nullptr;
};

// Inner launchers come first: mpirun inside a Slurm job leaves Slurm's variables set.
constexpr std::array kLaunchers = {
    RankVariables{"torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID",
                  "TORCHELASTIC_RUN_ID"},
    RankVariables{"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                  "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE"},
    RankVariables{"PMI", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "PMI_JOBID"},
    RankVariables{"PMIx", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", "", "PMIX_NAMESPACE"},
    RankVariables{"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "SLURM_STEP_ID"},
    RankVariables{"Slurm", "SLURM_PROCID", "SLURM_NTASKS", "", "SLURM_STEP_ID"},
    RankVariables{"RANK and WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    RankVariables{"Kubernetes", "JOB_COMPLETION_INDEX", "WORLD_SIZE", ""},
};

RankVariables detect_launcher(const GivenPlace& given, const LauncherSources& sources) {
  RankVariables first_with_rank{"the command line", "", "", ""};
  if (given.rank) return first_with_rank;
  for (const RankVariables& launcher : kLaunchers) {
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

std::string first_slurm_node(const LauncherSources& sources) {
  for (const char* name : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"}) {
    const std::vector<std::string> hosts = host::expand_hosts(sources.variable(name));
    if (!hosts.empty()) return hosts.front();
  }
  return "";
}

// MASTER_ADDR belongs to the launchers that set RANK. Under any other it may be left over.
std::string root_in_variables(const RankVariables& launcher, const LauncherSources& sources) {
  std::string master = sources.variable("MASTER_ADDR");
  const std::string_view rank = launcher.rank;
  if (!master.empty() && (rank.empty() || rank == "RANK")) return master;
  if (std::string host = host_of_mpirun(sources); !host.empty()) return host;
  const std::string node = first_slurm_node(sources);
  return node.empty() ? master : node;
}

/// What `write` puts on a descriptor, from a child, since it may start threads or never return.
std::string ask_child(const std::function<void(int)>& write, Deadline deadline, const Stop& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw call_error("could not make a pipe", "pipe2");
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const host::Child child([&] { return write(writer.get()), 0; });
  writer.reset();
  std::array<char, 4096> bytes{};
  const ssize_t count =
      stop.wait_for(reader.get(), deadline) ? read(reader.get(), bytes.data(), bytes.size()) : 0;
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

}  // namespace

PmixJob ask_pmix(Deadline deadline, const Stop& stop) {
  const auto look_up = [](int output) { dprintf(output, "%s", look_up_job().c_str()); };
  const std::vector<std::string> words = split(ask_child(look_up, deadline, stop), ' ');
  if (words.size() != 2) return {};
  return {words[0], parse_plain<uint32_t>(words[1])};
}

std::string address_of_slurm_node(const std::string& node, Duration timeout, const Stop& stop) {
  try {
    host::resolve({node}, Deadline::after(timeout / 2), stop);
    return "";
  } catch (const Error&) {
    stop.check();
  }
  const auto run_scontrol = [&](int output) {
    dup2(output, STDOUT_FILENO);
    execlp("scontrol", "scontrol", "--oneliner", "show", "node", node.c_str(), nullptr);
  };
  constexpr std::string_view kKey = "NodeAddr=";
  for (const std::string& word :
       split(ask_child(run_scontrol, Deadline::after(timeout / 2), stop), ' ')) {
    if (word.starts_with(kKey)) return word.substr(kKey.size());
  }
  return "";
}

JobPlace find_place(const GivenPlace& given, const LauncherSources& sources) {
  auto pmix = [&sources, job = std::optional<PmixJob>()]() mutable {
    if (!job) job = sources.variable("PMIX_RANK").empty() ? PmixJob{} : sources.pmix();
    return *job;
  };
  const RankVariables launcher = detect_launcher(given, sources);
  const auto rank = given.rank ? given.rank : number_in_variable(sources, launcher.rank);
  if (!rank) {
    throw usage_error("mesh found no launcher, and no --hosts",
                      "start it under mpirun or srun, give --hosts FILE, or give each process "
                      "--rank, --ranks and --root");
  }
  auto ranks = given.ranks ? given.ranks : number_in_variable(sources, launcher.ranks);
  if (!ranks) ranks = pmix().ranks;
  if (!ranks) throw usage_error("mesh does not know how many ranks there are", "give --ranks N");
  if (*ranks == 0 || *ranks > host::kMostHosts || *rank >= *ranks) {
    throw usage_error(
        fmt::format("there is no rank {} of {}", *rank, *ranks),
        fmt::format("--rank counts from 0, and --ranks is at most {}", host::kMostHosts));
  }

  const bool all_here = *ranks == 1 || number_in_variable(sources, launcher.local_ranks) == ranks;
  JobPlace place{launcher.name, *rank, *ranks, given.root};
  for (const char* name :
       {launcher.job, "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "OMPI_MCA_ess_base_jobid"}) {
    if (std::string id = sources.variable(name); !id.empty()) place.job[name] = std::move(id);
  }
  place.may_start_late = !sources.variable("KUBERNETES_SERVICE_HOST").empty();
  if (place.root.empty() && all_here) place.root = "127.0.0.1";
  // An outer launcher's first task need not be the one in which torchrun has put rank 0.
  if (place.root.empty() && launcher.mark == nullptr) place.root = pmix().first_host;
  if (place.root.empty()) place.root = root_in_variables(launcher, sources);
  // A NodeName need not be a host's name.
  if (*rank != 0 && given.root.empty() && !place.root.empty() &&
      place.root == first_slurm_node(sources)) {
    if (std::string address = sources.slurm_address(place.root); !address.empty())
      place.root = address;
  }
  if (place.root.empty() && place.rank != 0) {
    throw usage_error("the launcher does not say where rank 0 runs", "give --root HOST");
  }
  return place;
}

}  // namespace rdmascope
