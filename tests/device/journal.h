#pragma once

namespace rdmascope::test_device {

/// Appends "ROLE PID KIND TEXT" to the log, or to standard error if there is none. Keeps errno.
[[gnu::format(printf, 2, 3)]] void record(const char* kind, const char* format, ...);

/// Records that the program broke a rule of the verbs, sets errno to `error` and returns it.
[[gnu::format(printf, 2, 3)]] int violation(int error, const char* format, ...);

}  // namespace rdmascope::test_device
