#pragma once

#include "mesh/coordinator.h"
#include "mesh/host_list.h"
#include "run/runner.h"

// What the mesh command and a plan's mesh have in common.
namespace rdmascope::app {

/// A benchmark's job, as a mesh runs it.
struct MeshJob {
  /// Throws a usage error for a job that no mesh can run. `devices` is the mesh's --device.
  MeshJob(Job job, const options::Settings& settings, const std::string& devices);

  const Benchmark* benchmark;
  mesh::MeshOptions options;
  /// Without the options that are local to a host, which stand apart.
  std::vector<Json> points;
  Json local_parameters = Json::object();
  mesh::RootSettings root;
  uint32_t repeat = 1;
  std::vector<mesh::FlowBound> bounds;
};

/// Those that every benchmark has for its host. A rank takes them from its own command line; a
/// server has its own. The root chooses each flow's peer device.
options::Description rank_options();

/// Leads members through a job. They are told to leave when it is destroyed.
class MeshLead {
 public:
  MeshLead(const MeshJob& job, std::vector<mesh::Member> members, Progress& progress,
           const Interrupt& interrupt)
      : job_(job),
        membership_(std::move(members), !job.root.devices.empty() && job.root.devices != "all"),
        coordinator_(membership_, job.options, progress, interrupt) {}

  /// Adds its results and its hosts.
  void run_into(result::Document& document, const DocumentSink& after_each_point);

 private:
  const MeshJob& job_;
  mesh::Membership membership_;
  mesh::Coordinator coordinator_;
};

/// The servers on a list of hosts, which it starts and ends if --launch says so.
class MeshServers {
 public:
  MeshServers(std::vector<mesh::ListedHost> hosts, LaunchOptions launch)
      : hosts_(std::move(hosts)), launch_(std::move(launch)) {}

  /// A member for each host, in order. It may be called for one job after another.
  std::vector<mesh::Member> call(const MeshJob& job, Progress& progress,
                                 const Interrupt& interrupt);

 private:
  void start(const MeshJob& job, const Interrupt& interrupt);

  std::vector<mesh::ListedHost> hosts_;
  LaunchOptions launch_;
  std::optional<LaunchedServers> launched_;
};

}  // namespace rdmascope::app
