#pragma once

#include <thread>

#include "app/output.h"
#include "base/stop.h"
#include "bench/progress.h"

namespace rdmascope::app {

/// While it lives, shows a run's notices, and on a terminal a line that follows its progress.
class ProgressLine {
 public:
  ProgressLine(bench::Progress& progress, const OutputOptions& output);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// For one that will never be destroyed.
  static void clear();

 private:
  void follow() const;

  bench::Progress& progress_;
  Descriptor finished_ = make_event();
  std::thread follower_;
};

}  // namespace rdmascope::app
