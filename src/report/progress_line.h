#pragma once

#include <fmt/format.h>

#include <thread>

#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "report/output.h"
#include "run/progress.h"

namespace rdmascope::report {

/// While it lives, shows a run's notices, and on a terminal a line that follows its progress.
class ProgressLine {
 public:
  ProgressLine(Progress& progress, const OutputOptions& output) : progress_(progress) {
    if (output.quiet) return;
    std::FILE* stream = output.shows_tables() ? stdout : stderr;
    progress.listen([=](const Json& notice) {
      if (!notice.contains("text")) return;
      clear();
      std::fputs(printable_lines(notice.value("text", "") + '\n').c_str(), stream);
      std::fflush(stream);
    });
    if (isatty(STDERR_FILENO) != 0) follower_ = std::thread([this] { follow(); });
  }

  ~ProgressLine() {
    progress_.listen(nullptr);
    raise_event(finished_.get());
    if (follower_.joinable()) follower_.join();
  }

  /// For one that will never be destroyed.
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

  Progress& progress_;
  Descriptor finished_ = make_event();
  std::thread follower_;
};

}  // namespace rdmascope::report
