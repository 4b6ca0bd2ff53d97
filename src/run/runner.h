#pragma once

#include <map>

#include "control/socket.h"
#include "host/fork_server.h"
#include "options/command.h"
#include "run/launch.h"
#include "run/result_sink.h"
#include "run/servers.h"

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
  uint16_t port = control::kDefaultPort;
  std::string token_file;

  void describe(options::Table& table) {
    RepeatOptions::describe(table);
    table.count("port", port, "the server's control port, where PEER gives none").at_least(1);
    table.text("token-file", "FILE", token_file, "the secret that the server asks for");
  }
};

using MeasurePoint = std::function<Outcome(const Json& point, uint64_t repetition)>;

/// Goes through all points, `repetitions` times, and gives each to `sink` as it ends. It stops once
/// whole repetitions have failed, with nothing measured, for all of --timeout. It also stops after
/// an outcome that ends the job, and only then gives false.
bool repeat_points(const std::vector<Json>& points, uint32_t repetitions,
                   const MeasurePoint& measure, const PointSink& sink);

/// What a job makes of a --device that allows several ports.
enum class PortUse { best, at_once, in_turn };

struct PortAssignments;

/// Runs jobs against their servers, and collects the results into one document.
class Runner {
 public:
  /// With `served_locally`, it forks the server for jobs without peers: so make it before opening
  /// a device or starting a thread. `if_stuck` gets the results if a call never returns. A job
  /// that uses more than the best port must be of one of `on_several_ports`.
  Runner(const Invocation& invocation, DocumentSink if_stuck,
         const BenchmarkList& served_locally = {}, const BenchmarkList& on_several_ports = {});

  /// Goes through all points, then repeats. It goes on after a point that fails, but not after a
  /// signal, a lost server or a silence. It gives false then. Throws only for a malformed peer or
  /// token file. On several ports, only those that met such a failure are given up.
  bool run(const Job& job, const std::vector<std::string>& peers, const RunOptions& options,
           PortUse use = PortUse::best);

  /// From now on, `sink` gets the document after each point.
  void after_each_point(DocumentSink sink) { after_each_point_ = std::move(sink); }
  PointSink point_sink() { return collect_into(document_, after_each_point_); }
  result::Document& document() { return document_; }
  Progress& progress() { return progress_; }

 private:
  /// Throws if one of them has not started.
  Servers launch_servers(const std::vector<std::string>& peers, uint16_t port, Duration timeout);
  host::Watchdog watch_over(const Job& job, const Json& point, uint64_t repetition);
  bool run_on_one_port(const Job& job, Servers& servers, uint32_t repetitions,
                       const PointSink& sink);
  bool run_on_ports(const Job& job, Servers& servers, uint32_t repetitions, PortUse use);
  bool run_in_turn(const Job& job, const Servers& servers, uint32_t repetitions,
                   const PortAssignments& assignments, const PointSink& sink);

  const Interrupt& interrupt_;
  DocumentSink if_stuck_;
  DocumentSink after_each_point_;
  std::optional<host::ForkServer> forks_;
  std::optional<LocalServer> local_server_;
  LaunchOptions launch_;
  /// By their peers, so that the runs of a plan share them.
  std::map<std::vector<std::string>, LaunchedServers> launched_;
  result::Document document_;
  Progress progress_;
};

}  // namespace rdmascope
