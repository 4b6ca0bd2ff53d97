#include "result/bound.h"

#include <array>

#include "base/text.h"
#include "result/enum_names.h"

namespace rdmascope::result {

constexpr auto kRelationSigns = std::to_array<std::string_view>({"<", "<=", ">", ">=", "=="});

std::optional<Bound> Bound::parse(std::string_view text) {
  const size_t start = std::min(text.find_first_of("<>="), text.size());
  const size_t end = std::min(text.find_first_not_of("<>=", start), text.size());
  const std::string subject(trim(text.substr(0, start)));
  const auto relation = enum_named<Relation>(text.substr(start, end - start), kRelationSigns);
  if (subject.empty() || !relation) return std::nullopt;
  return Bound{subject, *relation, std::string(trim(text.substr(end)))};
}

std::string Bound::text() const {
  return subject + ' ' + std::string(kRelationSigns.at(static_cast<size_t>(relation))) + ' ' +
         amount;
}

bool holds(double value, Relation relation, double amount) {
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
