#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rdmascope {

enum class JsonExcess { none, depth, keys };

/// Whether JSON text nests deeper, or has more keys in one object, than allowed. Ask before
/// parsing: a copy of a value recurses, and each key is looked up among those before it. The
/// parser's own hook for this takes quadratic time on arrays.
inline JsonExcess excess_in_json(std::string_view text, uint64_t most_depth, uint64_t most_keys) {
  std::vector<uint64_t> keys_by_level;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++at;
    } else if (letter == '{' || letter == '[') {
      keys_by_level.push_back(0);
      if (keys_by_level.size() > most_depth) return JsonExcess::depth;
    } else if (keys_by_level.empty()) {
      continue;
    } else if (letter == '}' || letter == ']') {
      keys_by_level.pop_back();
    } else if (letter == ':' && ++keys_by_level.back() > most_keys) {
      return JsonExcess::keys;
    }
  }
  return JsonExcess::none;
}

}  // namespace rdmascope
