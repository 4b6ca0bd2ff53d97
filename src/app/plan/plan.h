#pragma once

#include "app/mesh_job.h"
#include "app/plan/expectation.h"

// A plan file, as docs/plans.md describes it.
namespace rdmascope::app::plan {

/// One [[run]] table.
struct Run {
  std::string name;
  std::vector<Job> jobs;  // several where it lists values of an option that does not sweep
  std::vector<std::string> peers;
  RunOptions options;
  std::vector<Expectation> expectations;
  /// What the device lacks is skipped, and no failure.
  bool is_optional = false;
  /// For a mesh: its hosts as they were written and as read, and a job for each of `jobs`.
  std::string host_list;
  std::vector<mesh::ListedHost> hosts;
  std::vector<MeshJob> mesh_jobs;

  bool is_mesh() const { return !mesh_jobs.empty(); }
  bool has_two_ends() const { return jobs.front().benchmark->peers != PeerCount::none; }
};

struct Plan {
  std::string name;
  std::vector<Run> runs;
};

/// Checks everything that can be checked before a run. `overrides` win over what the plan says.
/// Throws a usage error that starts with `source` and the line.
Plan parse_plan(std::string_view text, const std::string& source,
                const options::Settings& overrides, const Interrupt& interrupt);

}  // namespace rdmascope::app::plan
