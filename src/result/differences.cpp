#include <map>

#include "result/comparison.h"

namespace rdmascope::result {
namespace {

std::string plain_text(const Json& value) {
  if (value.is_null()) return "(none)";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void collect_differences(const std::string& path, const Json& old_value, const Json& new_value,
                         std::vector<Difference>& found) {
  if (!old_value.is_object() || !new_value.is_object()) {
    // A whole host or device that only one side has goes by its name.
    const auto brief = [](const Json& value) {
      return value.is_object() ? value.value("name", Json("(present)")) : value;
    };
    if (old_value != new_value) found.push_back({path, brief(old_value), brief(new_value)});
    return;
  }
  Json both = old_value;
  both.update(new_value);
  for (const auto& member : both.items()) {
    const std::string& key = member.key();
    collect_differences(path.empty() ? key : std::string(path).append(".").append(key),
                        old_value.value(key, Json()), new_value.value(key, Json()), found);
  }
}

Json by_role(std::span<const host::Facts> hosts) {
  Json named = Json::object();
  std::map<std::string, size_t> seen;
  for (host::Facts host : hosts) {
    const std::string role = host.role.value_or("(none)");
    host.clock = {host.clock.source};
    const size_t ordinal = ++seen[role];
    named[ordinal == 1 ? role : role + std::to_string(ordinal)] = encode(host);
  }
  return named;
}

}  // namespace

std::string Difference::text() const {
  return key + ": " + plain_text(old_value) + " -> " + plain_text(new_value);
}

std::vector<Difference> differences_between(const Json& old_object, const Json& new_object) {
  std::vector<Difference> found;
  collect_differences("", old_object, new_object, found);
  return found;
}

std::vector<std::string> parameter_notes(Json old_parameters, Json new_parameters) {
  // A file that does not name it is from before it was the default.
  const auto take_ordering = [](Json& parameters) {
    const bool is_relaxed = parameters.value("relaxed_ordering", Json()) == true;
    parameters.erase("relaxed_ordering");
    parameters.erase("no_relaxed_ordering");
    return is_relaxed;
  };
  // A file of release 0.1 names neither, and that is no difference.
  for (const char* key : kWhereKeys) {
    if (!old_parameters.contains(key) || !new_parameters.contains(key)) {
      old_parameters.erase(key);
      new_parameters.erase(key);
    }
  }
  const bool was_relaxed = take_ordering(old_parameters);
  const bool is_relaxed = take_ordering(new_parameters);
  std::vector<std::string> notes;
  if (was_relaxed != is_relaxed) {
    notes.push_back(
        Difference{"relaxed_ordering", was_relaxed, is_relaxed}.text() +
        "; on hardware, relaxed ordering alone can change the figures. To match, measure " +
        (is_relaxed ? "NEW with" : "NEW without") + " --no-relaxed-ordering");
  }
  for (const Difference& difference : differences_between(old_parameters, new_parameters)) {
    // A flag that is off is no news to a file from before it existed.
    if (!difference.old_value.is_null() || difference.new_value != false)
      notes.push_back(difference.text());
  }
  return notes;
}

std::vector<Difference> host_differences(std::span<const host::Facts> old_hosts,
                                         std::span<const host::Facts> new_hosts) {
  return differences_between(by_role(old_hosts), by_role(new_hosts));
}

}  // namespace rdmascope::result
