#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/deadline.h"

namespace rdmascope {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;

// The parsers give nothing for text that is malformed, out of range or not a whole number.

/// `4096`, `4K`, `4k`, `4KiB`, `1.5G`: powers of 1024.
std::optional<uint64_t> parse_size(std::string_view text);
/// `1000`, `1k`, `2M`, `0x20`: powers of 1000.
std::optional<uint64_t> parse_count(std::string_view text);
/// `500ms`, `2s`, `1.5m`, `1h`, `20us`. A bare number is seconds.
std::optional<Duration> parse_duration(std::string_view text);

/// "1,234,567"
std::string format_count(uint64_t count);
/// "1 thread", "1,000 threads"
std::string format_count(uint64_t count, std::string_view noun);
/// Three significant digits, or all of the whole part: "0.512", "12.3", "2,786".
std::string format_number(double value);
/// "4 KiB", "1.50 MiB"
std::string format_size(uint64_t bytes);
/// "359 ms", "1.20 µs"
std::string format_time(double nanoseconds);
inline std::string format_time(uint64_t time) { return format_time(static_cast<double>(time)); }
/// As an option takes it, exactly: "10s", "1500ms".
std::string format_duration(Duration duration);

/// Events a second, or 0 for an empty window.
double per_second(uint64_t events, uint64_t elapsed_ns);

}  // namespace rdmascope
