#include "options/settings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rdmascope::options {

size_t count_points(const Description& description, const Settings& settings) {
  constexpr size_t kMostPoints = 10'000;
  size_t points = 1;
  for (const Option& option : description) {
    const auto typed = option.sweeps ? settings.find(option.name) : settings.end();
    if (typed != settings.end()) points *= option.parse_points(typed->second).size();
    if (points <= kMostPoints) continue;
    throw usage_error(
        option.title() + " brings the sweep past " + format_count(kMostPoints, "point"),
        "sweep fewer values, or fewer options at once");
  }
  return points;
}

std::vector<Json> expand(const Description& description, const Settings& settings) {
  count_points(description, settings);
  std::vector<Json> points(1, Json::object());
  for (const Option& option : description) {
    const auto typed = settings.find(option.name);
    if (typed == settings.end() && option.value.is_null()) continue;
    const std::vector<Json> values = typed == settings.end() ? std::vector<Json>(1, option.value)
                                                             : option.parse_points(typed->second);
    std::vector<Json> combined;
    for (const Json& point : points) {
      for (const Json& value : values) combined.emplace_back(point)[option.key()] = value;
    }
    points = std::move(combined);
  }
  return points;
}

const Option* find(const Description& description, std::string_view name) {
  const auto found = std::ranges::find(description, name, &Option::name);
  return found == description.end() ? nullptr : &*found;
}

std::vector<std::string> names_in(const Description& description) {
  std::vector<std::string> names;
  for (const Option& option : description) names.push_back(option.name);
  return names;
}

void require_known(const std::string& word, const std::vector<std::string>& known,
                   const std::string& complaint) {
  if (std::ranges::count(known, word) > 0) return;
  const auto meant = nearest(word, known);
  std::string remedy =
      known.empty() ? "leave it out" : fmt::format("choose from {}", fmt::join(known, ", "));
  if (meant) remedy = "did you mean " + *meant + "?";
  throw usage_error(fmt::format("{} '{:.100}'", complaint, word), remedy);
}

Description operator+(Description first, const Description& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace rdmascope::options
