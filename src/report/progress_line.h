#pragma once

#include <fmt/format.h>

#include <thread>

#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "run/progress.h"

namespace rdmascope::report {

/// While it lives, a terminal has a line that follows a run's progress.
class ProgressLine {
 public:
  explicit ProgressLine(const Progress& progress) : progress_(progress) {
    if (isatty(STDERR_FILENO) != 0) follower_ = std::thread([this] { follow(); });
  }

  ~ProgressLine() {
    raise_event(finished_.get());
    if (follower_.joinable()) follower_.join();
  }

  /// Makes room for other text.
  static void clear() {
    if (isatty(STDERR_FILENO) != 0) std::fputs(kClearLine, stderr);
  }

 private:
  static constexpr const char* kClearLine = "\r\033[K";

  void follow() const {
    pollfd finished{finished_.get(), POLLIN, 0};
    uint64_t seconds = 0;
    while (poll(&finished, 1, 1000) <= 0) {
      const auto [stage, done, total] = progress_.read();
      std::string amount = done == 0 ? "" : ": " + format_count(done);
      if (total > 0) amount = fmt::format(": {} of {}", format_count(done), format_count(total));
      std::fputs(
          fmt::format("{}{}{} ({} s)", kClearLine, printable(stage), amount, ++seconds).c_str(),
          stderr);
    }
    if (seconds > 0) std::fputs(kClearLine, stderr);
  }

  const Progress& progress_;
  Descriptor finished_ = make_event();
  std::thread follower_;
};

}  // namespace rdmascope::report
