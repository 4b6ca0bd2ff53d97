#include "mesh/rail_facts.h"

#include <map>

namespace rdmascope::mesh {
namespace {

/// With how many have it. Of equally common values, the greatest.
template <typename ValueOf>
auto most_common(const std::vector<uint32_t>& endpoints, const ValueOf& value_of) {
  std::map<decltype(value_of(0)), size_t> counts;
  for (const uint32_t endpoint : endpoints) ++counts[value_of(endpoint)];
  return *std::max_element(counts.rbegin(), counts.rend(), [](const auto& one, const auto& other) {
    return one.second < other.second;
  });
}

}  // namespace

std::string name_of_rail(const Membership& membership, const std::vector<uint32_t>& rail) {
  for (const auto& [name, count] :
       {most_common(rail, [&](uint32_t one) { return membership.offer_of(one).subnet; }),
        most_common(rail, [&](uint32_t one) { return membership.offer_of(one).device(); })}) {
    if (!name.empty() && 2 * count > rail.size()) return name;
  }
  return "of " + membership.endpoints[rail.front()].name;
}

double line_rate_of_rail(const Membership& membership, const std::vector<uint32_t>& rail) {
  return most_common(rail, [&](uint32_t one) { return membership.offer_of(one).port.line_rate; })
      .first;
}

Layout layout_of(const Membership& membership, const Rails& rails) {
  Layout layout(membership.host_of);
  std::map<std::pair<verbs::Fabric, double>, uint32_t> classes;
  for (uint32_t number = 0; number < rails.rails.size(); ++number) {
    const std::vector<uint32_t>& rail = rails.rails[number];
    const std::pair kind(membership.offer_of(rail.front()).port.fabric,
                         line_rate_of_rail(membership, rail));
    const uint32_t speed_class = classes.emplace(kind, classes.size()).first->second;
    for (const uint32_t endpoint : rail) {
      layout.rail_of[endpoint] = number;
      layout.speed_class_of[endpoint] = speed_class;
    }
  }
  return layout;
}

}  // namespace rdmascope::mesh
