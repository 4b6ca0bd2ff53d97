#pragma once

#include "control/socket.h"
#include "options/command.h"
#include "run/local_server.h"
#include "run/result_sink.h"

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

/// Runs jobs against their servers, and collects the results into one document.
class Runner {
 public:
  /// With `served_locally`, it forks the server for jobs without peers: so make it before opening
  /// a device or starting a thread. `if_stuck` gets the results if a call never returns.
  Runner(const Invocation& invocation, DocumentSink if_stuck,
         const BenchmarkList& served_locally = {});

  /// Goes through all points, then repeats. It goes on after a point that fails, but not after a
  /// signal, a lost server or a silence. It gives false then. Throws only for a malformed peer or
  /// token file.
  bool run(const Job& job, const std::vector<std::string>& peers, const RunOptions& options);

  result::Document& document() { return document_; }
  Progress& progress() { return progress_; }

 private:
  struct Servers {
    std::vector<host::HostAndPort> names;
    control::Token token;
    std::vector<std::unique_ptr<control::Channel>> channels;
  };

  Outcome measure(const Benchmark& benchmark, const Json& point, uint64_t repetition,
                  Servers& servers);

  const Interrupt& interrupt_;
  DocumentSink if_stuck_;
  std::optional<LocalServer> local_server_;
  result::Document document_;
  Progress progress_;
};

}  // namespace rdmascope
