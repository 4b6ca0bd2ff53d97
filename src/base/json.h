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
    if (this->size() == this->capacity() && this->find(key) == this->end()) {
      typename Base::Container larger;
      larger.reserve(this->empty() ? 4 : 2 * this->size());
      for (auto& member : *this) larger.emplace_back(member.first, std::move(member.second));
      this->swap(larger);
    }
    return Base::emplace(std::forward<Name>(key), std::move(value));
  }
  Value& operator[](const Key& key) { return emplace(key, Value()).first->second; }
};

/// Keeps keys in the order written, so files read well. Equality depends on that order.
using Json = nlohmann::basic_json<JsonMembers>;

}  // namespace rdmascope
