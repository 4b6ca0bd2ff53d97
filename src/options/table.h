#pragma once

#include <optional>
#include <type_traits>

#include "base/deadline.h"
#include "options/option.h"

namespace rdmascope::options {

/// An options struct describes itself to a Table, a line for each member:
///
///     void describe(options::Table& table) {
///       table.count("connections", connections, "how many to make").at_least(1).sweep();
///     }
///
/// A member's initial value is its default. A std::optional member, or an empty string, has none.
class Table {
 public:
  /// With `source`, each member is also loaded from it.
  explicit Table(const Json* source = nullptr) : source_(source) {}

  Option& flag(std::string name, bool& member, std::string help) {
    return add(Type::flag, std::move(name), "", member, std::move(help));
  }
  /// An unsigned integer of any width, which bounds it.
  template <typename Member>
  Option& count(std::string name, Member& member, std::string help) {
    return add(Type::count, std::move(name), "N", member, std::move(help));
  }
  template <typename Member>
  Option& size(std::string name, Member& member, std::string help) {
    return add(Type::size, std::move(name), "SIZE", member, std::move(help));
  }
  template <typename Member>
  Option& duration(std::string name, Member& member, std::string help) {
    return add(Type::duration, std::move(name), "TIME", member, std::move(help))
        .range(0, nanoseconds(24h * 365));
  }
  /// A double. A percent sign after it is allowed, and does not scale it.
  template <typename Member>
  Option& number(std::string name, Member& member, std::string help) {
    return add(Type::number, std::move(name), "X", member, std::move(help));
  }
  Option& text(std::string name, std::string value_name, std::string& member, std::string help) {
    return add(Type::text, std::move(name), std::move(value_name), member, std::move(help));
  }
  /// An enum whose values count up from 0, with their names in that order.
  template <typename Member>
  Option& choice(std::string name, Member& member, std::vector<std::string> names,
                 std::string help) {
    return add(Type::choice, std::move(name), "", member, std::move(help), std::move(names));
  }

  Description take() { return std::move(options_); }

 private:
  template <typename Member>
  Option& add(Type type, std::string name, std::string value_name, Member& member, std::string help,
              std::vector<std::string> choices = {}) {
    Option& option =
        append(type, std::move(name), std::move(value_name), std::move(help), std::move(choices));
    exchange(option, given(option), member);
    return option;
  }

  template <typename T>
  static void exchange(Option& option, const Json* given, std::optional<T>& member) {
    T value = member.value_or(T{});
    exchange(option, given, value);
    if (given != nullptr) member = value;
    if (!member) option.value = nullptr;
  }

  template <typename T>
  static void exchange(Option& option, const Json* given, T& member) {
    if constexpr (std::is_enum_v<T>) {
      if (given != nullptr) member = static_cast<T>(index_of(option, *given));
      option.value = option.choices.at(static_cast<size_t>(member));
    } else if constexpr (std::is_same_v<T, Duration>) {
      if (given != nullptr) member = Duration(given->get<int64_t>());
      option.value = nanoseconds(member);
    } else if constexpr (std::is_unsigned_v<T> && !std::is_same_v<T, bool>) {
      option.maximum = std::numeric_limits<T>::max();
      if (given != nullptr) member = given->is_string() ? static_cast<T>(kMax) : given->get<T>();
      option.value = member;
    } else {
      if (given != nullptr) member = given->get<T>();
      option.value = member;
      if constexpr (std::is_same_v<T, std::string>) {
        if (member.empty()) option.value = nullptr;
      }
    }
  }

  Option& append(Type type, std::string name, std::string value_name, std::string help,
                 std::vector<std::string> choices);
  const Json* given(const Option& option) const;
  static size_t index_of(const Option& option, const Json& name);

  const Json* source_;
  Description options_;
};

/// The described options' values, by key, leaving out those that have none.
Json values_of(const Description& description);
/// The parameters without their local options, which never go from host to host, and with `own`.
Json replace_local(const Description& description, Json parameters,
                   const Json& own = Json::object());
/// Throws a usage error for a described option with a bad value. Other keys are passed over.
void check(const Description& description, const Json& parameters);

template <typename Options>
Description describe() {
  Options defaults;
  Table table;
  defaults.describe(table);
  return table.take();
}

template <typename Options>
Json to_json(Options values) {
  Table table;
  values.describe(table);
  return values_of(table.take());
}

template <typename Options>
Options from_json(const Json& parameters) {
  static const Description kDescription = describe<Options>();
  check(kDescription, parameters);
  Options values;
  Table table(&parameters);
  values.describe(table);
  return values;
}

}  // namespace rdmascope::options
