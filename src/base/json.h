#pragma once

#include <nlohmann/json.hpp>

namespace rdmascope {

/// The library's ordered map copies all its values, however deep, each time it grows. This one
/// moves them, which saves a mesh's root a fifth of its CPU time.
template <typename Key, typename Value, typename Less, typename Allocator>
struct JsonMembers : nlohmann::ordered_map<Key, Value, Less, Allocator> {
  using Base = nlohmann::ordered_map<Key, Value, Less, Allocator>;
  using Base::Base;

  template <typename Name>
  auto emplace(Name&& key, Value&& value) {
    if (this->size() == this->capacity() && this->find(key) == this->end()) grow();
    return Base::emplace(std::forward<Name>(key), std::move(value));
  }
  void append(std::string_view new_key, Value&& value) {
    if (this->size() == this->capacity()) grow();
    this->emplace_back(new_key, std::move(value));
  }
  Value& operator[](const Key& key) { return emplace(key, Value()).first->second; }

 private:
  void grow() {
    typename Base::Container larger;
    larger.reserve(this->empty() ? 4 : 2 * this->size());
    for (auto& member : *this) larger.emplace_back(member.first, std::move(member.second));
    this->swap(larger);
  }
};

/// Keeps keys in the order written, so files read well. Equality depends on that order.
using Json = nlohmann::basic_json<JsonMembers>;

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
