#pragma once

#include <optional>
#include <string>

namespace rdmascope::result {

enum class Relation { under, at_most, over, at_least, equal };

/// "p99 < 2ms", taken apart. Which subjects and units there are is for the caller to say.
struct Bound {
  std::string subject;
  Relation relation = Relation::under;
  std::string amount;

  /// Nothing without a subject, or without one of < <= > >= ==.
  static std::optional<Bound> parse(std::string_view text);
  /// With a space on each side of the relation.
  std::string text() const;
};

bool holds(double value, Relation relation, double amount);

}  // namespace rdmascope::result
