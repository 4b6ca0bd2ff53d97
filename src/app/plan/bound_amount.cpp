#include "app/plan/bound_amount.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::app::plan {
namespace {

using result::Unit;
// Wider than the result, so that 90% is the same double as 0.9.
using Units = std::map<std::string, long double, std::less<>>;

// Bare rates under the first are a link's speed in Gb/s or GB/s; under the second, in Mb/s or MB/s.
constexpr double kLeastSensibleRate = 1e3;
constexpr double kLeastLikelyRate = 1e6;

bool is_data_rate(Unit unit) {
  return unit == Unit::bytes_per_second || unit == Unit::bits_per_second;
}

// The case of the b tells bits from bytes, so no other case is guessed at.
Units data_rate_units(Unit own) {
  const long double byte = own == Unit::bits_per_second ? 8 : 1;
  Units units{{"", 1}, {"KiB/s", kKiB * byte}, {"MiB/s", kMiB * byte}, {"GiB/s", kGiB * byte}};
  for (const auto& [prefix, factor] :
       Units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}}) {
    units[prefix + "B/s"] = factor * byte;
    for (const char* bits : {"b/s", "bit/s", "bps"}) units[prefix + bits] = factor * byte / 8;
  }
  return units;
}

// A time has no bare form, which would be a guess.
Units units_of(const result::Figure& figure) {
  if (figure.is_time()) {
    return {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}};
  }
  if (is_data_rate(figure.unit)) return data_rate_units(figure.unit);
  if (figure.unit == Unit::bytes)
    return {{"", 1}, {"B", 1}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}};
  Units units{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}};
  if (figure.unit == Unit::per_second) units.insert({{"/s", 1}, {"k/s", 1e3}, {"M/s", 1e6}});
  if (figure.unit == Unit::fraction || figure.unit == Unit::ratio) units["%"] = 0.01L;
  return units;
}

std::string units_to_offer(const result::Figure& figure) {
  if (is_data_rate(figure.unit)) return "Gb/s, Mb/s, GB/s, MB/s, GiB/s, MiB/s, b/s, B/s";
  std::vector<std::string> names;
  for (const auto& known : units_of(figure))
    names.push_back(known.first.empty() ? "none" : known.first);
  return fmt::format("{}", fmt::join(names, ", "));
}

BoundAmount bare_amount(double number, const result::Figure& figure) {
  if (figure.unit == Unit::fraction && number > 1) {
    return {number, fmt::format("a bare {0} for {1} reads as {2}%; write {0}% or {2}%", number,
                                figure.key(), 100 * number)};
  }
  if (!is_data_rate(figure.unit) || number == 0 || number >= kLeastLikelyRate) return {number};
  const bool is_bits = figure.unit == Unit::bits_per_second;
  const bool is_senseless = number < kLeastSensibleRate;
  return {number,
          fmt::format("a bare {0} for {1} reads as {0} {2} a second; write its unit, as in "
                      "{0}{3}{4}/s or {0}{4}/s",
                      number, figure.key(), is_bits ? "bits" : "bytes", is_senseless ? 'G' : 'M',
                      is_bits ? 'b' : 'B'),
          is_senseless};
}

}  // namespace

BoundAmount parse_amount(std::string_view text, const result::Figure& figure) {
  const Units units = units_of(figure);
  long double number = 0;
  const auto [stopped, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(trim(text.substr(static_cast<size_t>(stopped - text.data()))));
  if (error != std::errc() || !std::isfinite(static_cast<double>(number)) || number < 0 ||
      unit == units.end()) {
    throw usage_error(fmt::format("'{:.60}' is no bound for {}", text, figure.key()),
                      "give a number and one of these units: " + units_to_offer(figure));
  }
  const auto value = static_cast<double>(number * unit->second);
  return unit->first.empty() ? bare_amount(value, figure) : BoundAmount{value};
}

}  // namespace rdmascope::app::plan
