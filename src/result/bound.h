#pragma once

#include <fmt/format.h>

#include <array>
#include <string>

#include "base/fields.h"
#include "base/text.h"

namespace rdmascope::result {

enum class Relation { under, at_most, over, at_least, equal };

constexpr auto names_of(Relation /*relation*/) { return std::array{"<", "<=", ">", ">=", "=="}; }

/// "p99 < 2ms", taken apart. Which subjects and units there are is for the caller to say.
struct Bound {
  std::string subject;
  Relation relation = Relation::under;
  std::string amount;

  /// Nothing without a subject, or without one of < <= > >= ==.
  static std::optional<Bound> parse(std::string_view text) {
    const size_t start = std::min(text.find_first_of("<>="), text.size());
    const size_t end = std::min(text.find_first_not_of("<>=", start), text.size());
    const std::string subject(trim(text.substr(0, start)));
    const auto relation = enum_named<Relation>(text.substr(start, end - start));
    if (subject.empty() || !relation) return std::nullopt;
    return Bound{subject, *relation, std::string(trim(text.substr(end)))};
  }

  /// With a space on each side of the relation.
  std::string text() const { return fmt::format("{} {} {}", subject, name_of(relation), amount); }
};

constexpr bool holds(double value, Relation relation, double amount) {
  switch (relation) {
    case Relation::under: return value < amount;
    case Relation::at_most: return value <= amount;
    case Relation::over: return value > amount;
    case Relation::at_least: return value >= amount;
    case Relation::equal: break;
  }
  return value == amount;
}

}  // namespace rdmascope::result
