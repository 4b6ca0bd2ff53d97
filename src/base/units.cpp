#include "base/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "base/clock.h"
#include "base/text.h"

namespace rdmascope {
namespace {

struct UnitSuffix {
  std::string_view name;
  uint64_t factor;
};

constexpr uint64_t kSecond = 1'000'000'000;

// In integers, so that "0.1s" is exactly 100 ms.
std::optional<uint64_t> scale(std::string_view number, uint64_t factor) {
  std::string digits(number);
  uint64_t divisor = 1;
  if (const size_t point = number.find('.'); point != std::string_view::npos) {
    const size_t decimals = number.size() - point - 1;
    if (decimals == 0 || decimals > 12) return std::nullopt;
    digits.erase(point, 1);
    for (size_t place = 0; place < decimals; ++place) divisor *= 10;
  }
  const auto mantissa = parse_plain<uint64_t>(digits);
  if (!mantissa) return std::nullopt;
  const Uint128 product = Uint128{*mantissa} * factor;
  if (product % divisor != 0 || product / divisor > std::numeric_limits<uint64_t>::max()) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(product / divisor);
}

std::optional<uint64_t> parse_with_unit(std::string_view text, std::span<const UnitSuffix> units) {
  text = trim(text);
  const size_t number_end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string name = lower_case(trim(text.substr(number_end)));
  for (const UnitSuffix& unit : units) {
    if (unit.name == name) return scale(text.substr(0, number_end), unit.factor);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> parse_size(std::string_view text) {
  static constexpr auto kUnits = std::to_array<UnitSuffix>({{"", 1},
                                                            {"b", 1},
                                                            {"k", kKiB},
                                                            {"kb", kKiB},
                                                            {"kib", kKiB},
                                                            {"m", kMiB},
                                                            {"mb", kMiB},
                                                            {"mib", kMiB},
                                                            {"g", kGiB},
                                                            {"gb", kGiB},
                                                            {"gib", kGiB},
                                                            {"t", kKiB * kGiB},
                                                            {"tb", kKiB * kGiB},
                                                            {"tib", kKiB * kGiB}});
  return parse_with_unit(text, kUnits);
}

std::optional<uint64_t> parse_count(std::string_view text) {
  static constexpr auto kUnits =
      std::to_array<UnitSuffix>({{"", 1}, {"k", 1000}, {"m", 1'000'000}, {"g", 1'000'000'000}});
  text = trim(text);
  if (text.starts_with("0x")) return parse_plain<uint64_t>(text.substr(2), 16);
  return parse_with_unit(text, kUnits);
}

std::optional<Duration> parse_duration(std::string_view text) {
  static constexpr auto kUnits = std::to_array<UnitSuffix>({{"ns", 1},
                                                            {"us", 1000},
                                                            {"µs", 1000},
                                                            {"ms", 1'000'000},
                                                            {"s", kSecond},
                                                            {"", kSecond},
                                                            {"m", 60 * kSecond},
                                                            {"min", 60 * kSecond},
                                                            {"h", 3600 * kSecond}});
  const auto value = parse_with_unit(text, kUnits);
  if (!value || *value > nanoseconds(Duration::max())) return std::nullopt;
  return Duration(*value);
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t group = digits.size(); group > 3; group -= 3) digits.insert(group - 3, ",");
  return digits;
}

std::string format_count(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_number(double value) {
  if (value < 0) return "-" + format_number(-value);
  if (value == 0) return "0";
  if (!std::isfinite(value) || value >= 1e18 || value < 0.9995) {
    return fmt::format("{:#.3g}", value);
  }
  if (value >= 99.95) return format_count(static_cast<uint64_t>(std::llround(value)));
  return fmt::format("{:.{}f}", value, value >= 9.995 ? 1 : 2);
}

std::string format_size(uint64_t bytes) {
  static constexpr std::array kNames{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t power = 0;
  uint64_t factor = 1;
  for (; bytes / factor >= kKiB; factor *= kKiB) ++power;
  if (bytes % factor == 0) return fmt::format("{} {}", bytes / factor, kNames.at(power));
  return fmt::format("{} {}",
                     format_number(static_cast<double>(bytes) / static_cast<double>(factor)),
                     kNames.at(power));
}

std::string format_time(double nanoseconds) {
  if (nanoseconds < 999.5 && nanoseconds == std::floor(nanoseconds)) {
    return fmt::format("{:.0f} ns", nanoseconds);
  }
  double value = nanoseconds;
  for (const char* unit : {"ns", "µs", "ms"}) {
    if (value < 999.5) return fmt::format("{} {}", format_number(value), unit);
    value /= 1000;
  }
  return format_number(value) + " s";
}

std::string format_duration(Duration duration) {
  const uint64_t value = nanoseconds(duration);
  for (const UnitSuffix unit :
       {UnitSuffix{"s", kSecond}, UnitSuffix{"ms", 1'000'000}, UnitSuffix{"us", 1000}}) {
    if (value % unit.factor == 0) return fmt::format("{}{}", value / unit.factor, unit.name);
  }
  return fmt::format("{}ns", value);
}

double per_second(uint64_t events, uint64_t elapsed_ns) {
  return elapsed_ns == 0 ? 0 : static_cast<double>(events) * 1e9 / static_cast<double>(elapsed_ns);
}

}  // namespace rdmascope
