#pragma once

#include <bit>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "base/deadline.h"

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

/// Names the members of a struct that go into a file or a frame, under those names. An optional
/// without a value is left out, and a member that is left out keeps its default.
#define FIELDS(...)                                             \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }               \
  auto fields() const { return std::tie(__VA_ARGS__); }

/// The same, but an empty text, list or map is left out too.
#define SPARSE_FIELDS(...)                  \
  static constexpr bool kOmitsEmpty = true; \
  FIELDS(__VA_ARGS__)

/// For an enum whose values count up from 0, and whose names_of() gives their names in that order.
template <typename Enum>
concept NamedEnum = requires(Enum value) {
  names_of(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <NamedEnum Enum>
std::optional<Enum> enum_named(std::string_view name) {
  const auto names = names_of(Enum());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

namespace codec {

template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept Tuple = requires {
  std::tuple_size<T>::value;
};
template <typename T>
concept TextMap = std::is_same_v<typename T::key_type, std::string>;

/// Takes the first name off a list of them.
std::string_view next_name(std::string_view& names);
/// Adds a key that the object does not have.
void append(Json& object, std::string_view key, Json value);
/// Throws an Error that says what `name` should have been.
void require(bool holds, std::string_view name, std::string_view what);
uint64_t whole_number(const Json& sent, std::string_view name, uint64_t most);

}  // namespace codec

/// A type with a form of its own has encode_own() and decode_own().
template <typename T>
Json encode(const T& value) {
  if constexpr (requires { encode_own(value); }) {
    return encode_own(value);
  } else if constexpr (requires { value.fields(); }) {
    Json object = Json::object();
    std::string_view names = T::kFieldNames;
    [[maybe_unused]] const auto add = [&]<typename Member>(const Member& member) {
      const std::string_view name = codec::next_name(names);
      if constexpr (codec::Optional<Member>) {
        if (!member) return;
      } else if constexpr (requires { T::kOmitsEmpty&& member.empty(); }) {
        if (member.empty()) return;
      }
      codec::append(object, name, encode(member));
    };
    std::apply([&](const auto&... members) { (add(members), ...); }, value.fields());
    return object;
  } else if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return nanoseconds(value);
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> ||
                       std::is_same_v<T, Json>) {
    return value;
  } else if constexpr (std::is_union_v<T>) {
    return std::bit_cast<std::array<uint8_t, sizeof value>>(value);
  } else if constexpr (codec::Optional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (codec::TextMap<T>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) codec::append(object, key, encode(item));
    return object;
  } else if constexpr (codec::Tuple<T>) {
    return std::apply([](const auto&... items) { return Json::array_t{encode(items)...}; }, value);
  } else {
    Json list = Json::array();
    for (const typename T::value_type& item : value) list.push_back(encode(item));
    return list;
  }
}

/// Takes nothing for granted: throws for a value of another kind, or a number that does not fit.
/// A struct's after_decoding() may check more. An unknown name of an enum is its fallback_of().
template <typename T>
void decode_into(const Json& sent, std::string_view name, T& value) {
  using codec::require;
  if constexpr (requires { decode_own(sent, value); }) {
    decode_own(sent, value);
  } else if constexpr (requires { value.fields(); }) {
    require(sent.is_object(), name, "an object");
    std::string_view names = T::kFieldNames;
    [[maybe_unused]] const auto read = [&](auto& member) {
      const std::string_view key = codec::next_name(names);
      const auto found = sent.find(key);
      if (found != sent.end() && !found->is_null()) decode_into(*found, key, member);
    };
    std::apply([&](auto&... members) { (read(members), ...); }, value.fields());
    if constexpr (requires { value.after_decoding(); }) value.after_decoding();
  } else if constexpr (std::is_same_v<T, Json>) {
    require(value.is_null() || value.type() == sent.type(), name, value.type_name());
    value = sent;
  } else if constexpr (std::is_same_v<T, std::string>) {
    require(sent.is_string(), name, "text");
    value = sent.get_ref<const std::string&>();
  } else if constexpr (NamedEnum<T>) {
    require(sent.is_string(), name, "a name");
    std::optional<T> named = enum_named<T>(sent.get_ref<const std::string&>());
    if constexpr (requires { fallback_of(value); }) named = named.value_or(fallback_of(value));
    require(named.has_value(), name, "a known name");
    value = named.value_or(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    require(sent.is_boolean(), name, "true or false");
    value = sent.get<bool>();
  } else if constexpr (std::is_floating_point_v<T>) {
    require(sent.is_number(), name, "a number");
    value = sent.get<double>();
  } else if constexpr (std::is_same_v<T, Duration>) {
    value = Duration(codec::whole_number(sent, name, INT64_MAX / 4));
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(codec::whole_number(sent, name, INT8_MAX));
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(codec::whole_number(sent, name, std::numeric_limits<T>::max()));
  } else if constexpr (std::is_union_v<T>) {
    std::array<uint8_t, sizeof value> bytes{};
    decode_into(sent, name, bytes);
    value = std::bit_cast<T>(bytes);
  } else if constexpr (codec::Optional<T>) {
    if (!sent.is_null()) decode_into(sent, name, value.emplace(typename T::value_type{}));
  } else if constexpr (codec::TextMap<T>) {
    require(sent.is_object(), name, "an object");
    for (const auto& item : sent.items()) decode_into(item.value(), name, value[item.key()]);
  } else if constexpr (codec::Tuple<T>) {
    require(sent.is_array() && sent.size() == std::tuple_size_v<T>, name, "a list of its length");
    size_t place = 0;
    std::apply([&](auto&... items) { (decode_into(sent[place++], name, items), ...); }, value);
  } else {
    require(sent.is_array(), name, "a list");
    value.clear();
    for (const Json& entry : sent) {
      typename T::value_type item{};
      decode_into(entry, name, item);
      value.push_back(std::move(item));
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): its arguments are a keyword and a type
/// A large type's codec takes seconds to compile, so its header has `CODEC(extern, T)` and one
/// source `CODEC(, T)`.
#define CODEC(prefix, T)                                       \
  prefix template rdmascope::Json rdmascope::encode(const T&); \
  prefix template void rdmascope::decode_into(const rdmascope::Json&, std::string_view, T&)
// NOLINTEND(bugprone-macro-parentheses)

template <typename T>
T decode(const Json& sent) {
  T value{};
  decode_into(sent, "it", value);
  return value;
}

}  // namespace rdmascope
