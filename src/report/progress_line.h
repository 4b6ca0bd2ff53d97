#pragma once

#include <thread>

#include "base/stop.h"
#include "report/output.h"
#include "run/progress.h"

namespace rdmascope::report {

/// While it lives, shows a run's notices, and on a terminal a line that follows its progress.
class ProgressLine {
 public:
  ProgressLine(Progress& progress, const OutputOptions& output);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// For one that will never be destroyed.
  static void clear();

 private:
  void follow() const;

  Progress& progress_;
  Descriptor finished_ = make_event();
  std::thread follower_;
};

}  // namespace rdmascope::report
