#pragma once

#include <map>

#include "base/stop.h"
#include "options/table.h"

namespace rdmascope {

struct PmixJob {
  std::string first_host;  // where rank 0 runs
  std::optional<uint32_t> ranks;
};

/// Asks the launcher's PMIx server. What it does not answer in time, or everything where libpmix
/// is not installed, stays empty.
PmixJob ask_pmix(Deadline deadline, const Stop& stop);

/// Empty if the name resolves, or else the address that Slurm has for that node, if it tells.
std::string address_of_slurm_node(const std::string& node, Duration timeout, const Stop& stop);

/// This process's place in a job. Rank 0 is the root.
struct JobPlace {
  std::string launcher;
  uint32_t rank = 0;
  uint32_t ranks = 0;
  std::string root;  // HOST[:PORT]; may be empty on rank 0
  /// Pods start when they are scheduled and have their image, not together.
  bool may_start_late = false;
  /// The variables that are alike for all the ranks of one job, and not for another's.
  std::map<std::string, std::string> job;
};

/// What the command line says, which comes before the launcher.
struct GivenPlace {
  std::optional<uint32_t> rank;
  std::optional<uint32_t> ranks;
  std::string root;

  void describe(options::Table& table) {
    table.text("root", "HOST", root, "where rank 0 is, if the launcher does not say");
    table.count("rank", rank, "this process's rank, if no launcher says");
    table.count("ranks", ranks, "how many ranks there are, if no launcher says").at_least(1);
  }
};

/// What a launcher tells its processes.
struct LauncherSources {
  /// An environment variable's value, or nothing.
  std::function<std::string(const char*)> variable;
  /// Called at most once, and only if the variables leave something open.
  std::function<PmixJob()> pmix;
  std::function<std::string(const std::string&)> slurm_address = [](const auto&) { return ""; };
};

/// Throws a usage error if there is no launcher, or if it does not say enough.
JobPlace find_place(const GivenPlace& given, const LauncherSources& sources);

}  // namespace rdmascope
