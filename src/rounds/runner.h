#pragma once

#include "flow/servers.h"
#include "host/process.h"
#include "hosts/listed.h"
#include "options/command.h"
#include "result/document.h"
#include "rounds/mesh_cluster.h"
#include "wire/socket.h"

namespace rdmascope {

struct RepeatOptions {
  uint32_t repeat = 1;

  void describe(options::Table& table) {
    table.count("repeat", repeat, "measure every point this many times")
        .range(1, 100'000)
        .for_measuring();
  }
};

/// How a job is run, as against what it measures.
struct RunOptions : RepeatOptions {
  uint16_t port = wire::kDefaultPort;
  wire::TokenOptions token;

  void describe(options::Table& table) {
    RepeatOptions::describe(table);
    table.count("port", port, "the server's control port, where PEER gives none").at_least(1);
    token.describe(table);
  }
};

/// One [[run]] of a plan, or all of a command.
struct Run {
  std::string name;
  std::vector<Job> jobs;  // several where it lists values of an option that does not sweep
  std::vector<std::string> peers;
  RunOptions options;
  std::vector<judge::Expectation> expectations;
  /// What the device lacks is skipped, and no failure.
  bool is_optional = false;
  /// For a mesh: a job for each of `jobs`, and its hosts as they were written and as read.
  std::vector<MeshJob> mesh_jobs;
  std::string host_list;
  std::vector<host::ListedHost> hosts;
  /// In place of hosts, under a launcher.
  std::function<std::vector<Member>(Progress&)> await_ranks;

  bool is_mesh() const { return !mesh_jobs.empty(); }
  bool has_two_ends() const { return jobs.front().benchmark->peers != PeerCount::none; }
};

/// A command is a plan of one run, and has no name.
struct Plan {
  std::string name;
  std::vector<Run> runs;
};

/// What a job makes of a --device that allows several ports.
enum class PortUse { best, at_once, in_turn };

/// Traffic runs on all the ports of a list at once, and in a plan any other benchmark runs on each
/// in turn. Throws a usage error for a list that cannot be honoured.
PortUse port_use_of(const Plan& plan, const Run& run, const Job& job);

using MeasurePoint = std::function<RunResult(const Json& point, uint64_t repetition)>;
/// Takes each point as it ends.
using PointSink = std::function<void(RunResult)>;
/// Takes the results so far.
using DocumentSink = std::function<void(result::Document&)>;

/// Goes through all points, `repetitions` times, and gives each to `sink` as it ends. It stops once
/// whole repetitions have failed, with nothing measured, for all of --timeout. It also stops after
/// a result that ends the job, and only then gives false.
bool repeat_points(const std::vector<Json>& points, uint32_t repetitions,
                   const MeasurePoint& measure, const PointSink& sink);

/// Watches over `point`, a result with its benchmark and parameters. If a call never returns, it
/// gives `sink` the document, with that point as failed and its verdict, and ends the process.
host::Watchdog publish_if_stuck(Duration timeout, const Interrupt& interrupt, result::Result point,
                                result::Document& document, DocumentSink sink);

/// Takes a plan through its runs, each job on a cluster of its own, and has the whole judged.
class Runner {
 public:
  /// It forks what the plan needs on this host: so make it before opening a device or starting a
  /// thread. `if_stuck` gets the results if a call never returns. The members of the last mesh stay
  /// until it is destroyed, since a launcher may end the job as soon as one has left.
  /// Throws a usage error for a malformed peer or token.
  Runner(const Plan& plan, const Invocation& invocation, DocumentSink if_stuck);

  /// It goes on after a point that fails, but not after a signal, a lost server or a silence. On
  /// several ports, only those that met such a failure are given up.
  void run(DocumentSink after_each_point = {});
  /// Gives the document its verdict.
  void judge();

  result::Document& document() { return document_; }
  Progress& progress() { return progress_; }

 private:
  // These give whether later jobs could be measured.
  bool run_on_servers(const Run& run, const Job& job);
  bool run_on_ports(const Run& run, const Job& job, Servers& servers, PortUse use);
  void run_on_mesh(const Run& run, const MeshJob& job);
  const wire::Token& token_of(const Run& run);
  Servers servers_of(const Run& run, Duration timeout);
  host::Watchdog watch_over(const Job& job, const Json& point, uint64_t repetition);
  void record(const Run& run, RunResult measured);

  const Plan& plan_;
  const Invocation& invocation_;
  const Interrupt& interrupt_;
  DocumentSink if_stuck_;
  DocumentSink after_each_point_;
  LaunchOptions launch_;
  /// Each is read once, since its file may be a pipe.
  std::map<std::pair<std::string, bool>, wire::Token> tokens_;
  std::optional<host::ForkServer> forks_;
  std::optional<LocalServer> local_server_;
  /// By what tells them apart, so that the runs of a plan share them.
  std::map<std::vector<std::string>, LaunchedServers> launched_;
  std::map<std::string, ListedServers> listed_;
  result::Document document_;
  /// Where each run's results end.
  std::vector<size_t> ends_;
  Progress progress_;
  std::optional<MeshCluster> mesh_;
};

}  // namespace rdmascope
