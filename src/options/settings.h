#pragma once

#include <map>
#include <string>
#include <vector>

#include "options/table.h"

namespace rdmascope::options {

/// What a user typed, by option name: {"size", "8..1M"}. A flag's text is "true". The command
/// line, a plan and an old tool's flags all come down to this.
using Settings = std::map<std::string, std::string>;

/// One set of parameters for each combination of the swept options' points, defaults filled in.
/// Settings that `description` does not name are passed over.
std::vector<Json> expand(const Description& description, const Settings& settings);

/// How many that would give. Both throw a usage error for too many.
size_t count_points(const Description& description, const Settings& settings);

/// Null if there is none of that name.
const Option* find(const Description& description, std::string_view name);
std::vector<std::string> names_in(const Description& description);
Description operator+(Description first, const Description& second);

/// Throws a usage error, "<complaint> '<word>'", with the nearest known word as its remedy.
void require_known(const std::string& word, const std::vector<std::string>& known,
                   const std::string& complaint);

/// For a struct without swept options.
template <typename Options>
Options from_settings(const Settings& settings) {
  return from_json<Options>(expand(describe<Options>(), settings).front());
}

}  // namespace rdmascope::options
