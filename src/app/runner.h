#pragma once

#include "app/local_server.h"
#include "app/output.h"
#include "bench/run.h"
#include "control/socket.h"

namespace rdmascope::app {

/// How a job is run, as against what it measures.
struct RunOptions {
  uint32_t repeat = 1;
  uint16_t port = control::kDefaultPort;
  std::string token_file;

  void describe(options::Table& table) {
    table.count("repeat", repeat, "measure every point this many times").range(1, 100'000);
    table.count("port", port, "the server's control port, where PEER gives none").at_least(1);
    table.text("token-file", "FILE", token_file, "the secret that the server asks for");
  }
};

/// Runs jobs against their servers, and gathers the results into one document.
class Runner {
 public:
  /// With `starts_server`, it forks the server for jobs without peers: so make it before opening
  /// a device or starting a thread. It writes to `output` itself only if a call never returns.
  Runner(const std::vector<std::string>& command_line, OutputOptions output, bool starts_server);

  /// Goes through all points, then repeats. It goes on after a point that fails, but not after a
  /// signal, a lost server or a silence. It gives false then. Throws only for a malformed peer or
  /// token file.
  bool run(const bench::Job& job, const std::vector<std::string>& peers, const RunOptions& options);

  result::Document& document() { return document_; }
  bench::Progress& progress() { return progress_; }

 private:
  struct Servers;
  bench::Outcome measure(const bench::Benchmark& benchmark, const Json& point, uint64_t repetition,
                         Servers& servers);

  OutputOptions output_;
  std::optional<LocalServer> local_server_;
  result::Document document_;
  bench::Progress progress_;
};

}  // namespace rdmascope::app
