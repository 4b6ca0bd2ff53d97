#include "journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>

#include "settings.h"

namespace rdmascope::test_device {
namespace {

// A loop that breaks a rule breaks it for every message.
constexpr int kMostViolations = 100;

void append(const char* kind, const char* format, va_list arguments) {
  const int saved_errno = errno;
  char text[400];
  std::vsnprintf(text, sizeof text, format, arguments);
  // Opened for each line, since the program may close descriptors that it does not know.
  const int log =
      open(settings().log_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  dprintf(log < 0 ? STDERR_FILENO : log, "%s %d %s %s\n", role_name().data(), getpid(), kind, text);
  if (log >= 0) close(log);
  errno = saved_errno;
}

}  // namespace

void record(const char* kind, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  append(kind, format, arguments);
  va_end(arguments);
}

int violation(int error, const char* format, ...) {
  static std::atomic<int> recorded;
  va_list arguments;
  va_start(arguments, format);
  if (recorded++ < kMostViolations) append("violation", format, arguments);
  va_end(arguments);
  errno = error;
  return error;
}

}  // namespace rdmascope::test_device
