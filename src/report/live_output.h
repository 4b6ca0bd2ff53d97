#pragma once

#include <map>

#include "host/files.h"
#include "report/outlet.h"
#include "report/output.h"
#include "report/progress_line.h"

namespace rdmascope::report {

/// All that is written while a run lasts: its progress, its notices and intervals, and its results
/// so far. Make it after the last fork.
class LiveOutput {
 public:
  LiveOutput(Progress& progress, OutputOptions output);
  ~LiveOutput() { progress_.listen(nullptr); }

  /// Keeps the files current. Call it between points.
  DocumentSink saver() {
    return [this](const result::Document& document) { save(document); };
  }
  /// Ends the output, and notes in the last result what could not be written.
  void finish(result::Document& document);

 private:
  /// What the outlets' threads share with this one.
  struct Failure {
    std::mutex mutex;
    std::optional<Fault> first;
  };

  void take(Json notice);
  void save(const result::Document& document);
  void refresh_prometheus();
  Outlet::Write guarded(Outlet::Write write) const;

  Progress& progress_;
  const OutputOptions output_;
  const std::shared_ptr<Failure> failure_ = std::make_shared<Failure>();
  const uint64_t started_ = Clock::now();
  uint64_t saving_ns_ = 0;
  std::optional<ProgressLine> progress_line_;
  std::optional<Outlet> terminal_;
  std::shared_ptr<host::Appender> live_file_;
  std::optional<Outlet> live_;
  std::optional<Outlet> prometheus_;

  std::mutex mutex_;  // guards those below
  size_t finished_points_ = 0;
  std::string prometheus_of_points_;
  /// The latest of each port, or of each thread.
  std::map<std::string, Json> intervals_;
};

}  // namespace rdmascope::report
