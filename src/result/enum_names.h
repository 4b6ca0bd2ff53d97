#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

namespace rdmascope::result {

/// For an enum whose values count up from 0, with their `names` in that order.
template <typename Enum>
std::optional<Enum> enum_named(std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace rdmascope::result
