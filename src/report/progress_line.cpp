#include "report/progress_line.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rdmascope::report {
namespace {

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(Progress& progress, const OutputOptions& output) : progress_(progress) {
  if (output.quiet) return;
  std::FILE* stream = output.shows_tables() ? stdout : stderr;
  progress.listen([=](const Json& notice) {
    clear();
    std::fputs((notice.value("text", "") + '\n').c_str(), stream);
    std::fflush(stream);
  });
  if (isatty(STDERR_FILENO) != 0) follower_ = std::thread([this] { follow(); });
}

ProgressLine::~ProgressLine() {
  progress_.listen(nullptr);
  raise_event(finished_.get());
  if (follower_.joinable()) follower_.join();
}

void ProgressLine::clear() {
  if (isatty(STDERR_FILENO) != 0) std::fputs(kClearLine, stderr);
}

void ProgressLine::follow() const {
  pollfd finished{finished_.get(), POLLIN, 0};
  uint64_t seconds = 0;
  while (poll(&finished, 1, 1000) <= 0) {
    const auto [stage, done, total] = progress_.read();
    std::string amount = done == 0 ? "" : ": " + format_count(done);
    if (total > 0) amount = fmt::format(": {} of {}", format_count(done), format_count(total));
    std::fputs(fmt::format("{}{}{} ({} s)", kClearLine, stage, amount, ++seconds).c_str(), stderr);
  }
  if (seconds > 0) std::fputs(kClearLine, stderr);
}

}  // namespace rdmascope::report
