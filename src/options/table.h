#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/deadline.h"
#include "base/json.h"

namespace rdmascope::options {

enum class Type { flag, count, size, duration, number, text, choice };

/// What an option's value names, where a shell can complete it.
enum class Refers { nothing, file, host, device };

/// What `max` reads as, in a 64-bit option that allows it.
constexpr uint64_t kMax = std::numeric_limits<uint64_t>::max();

/// One option. The command line, plans, the server's checks, the help, the man page and the
/// completions all come from it.
struct Option {
  std::string name;  // "gid-index"
  std::string help;
  Type type = Type::text;
  std::string value_name;  // "N", "FILE"
  Json value;              // the default; null when there is none
  std::vector<std::string> choices;
  uint64_t minimum = 0;
  uint64_t maximum = kMax;
  char short_name = 0;
  bool takes_max = false;
  bool sweeps = false;
  bool repeats = false;
  bool is_local = false;
  bool is_for_measuring = false;
  /// It is typed as the words after the command's name, not after a flag.
  bool is_operand = false;
  Refers refers_to = Refers::nothing;

  /// Inclusive; in bytes or nanoseconds where those apply.
  Option& range(uint64_t lowest, uint64_t highest);
  Option& at_least(uint64_t lowest) { return range(lowest, maximum); }
  /// Also takes a list or a doubling range, for one result at each point.
  Option& sweep() { return set(sweeps, true); }
  /// Text that may be given several times. Its value has a line for each.
  Option& repeatable() { return set(repeats, true); }
  /// Also takes the word `max`.
  Option& or_max();
  /// Names something on this host (a device, a file), so it is never sent to a server.
  Option& local() { return set(is_local, true); }
  /// Means nothing to a command that takes no measurement, which leaves it out.
  Option& for_measuring() { return set(is_for_measuring, true); }
  Option& names_device() { return set(refers_to, Refers::device); }
  Option& letter(char short_form) { return set(short_name, short_form); }

  /// As a message names it: "--size", or for an operand "the kind".
  std::string title() const { return (is_operand ? "the " : "--") + name; }
  /// Its key in `parameters`: "gid_index", "timeout_ns".
  std::string key() const;
  /// The value of what a user typed. This and the next two throw a usage error naming the option.
  Json parse(std::string_view text) const;
  /// The same, for each point of a list or range.
  std::vector<Json> parse_points(std::string_view text) const;
  void check(const Json& candidate) const;
  /// A value as a user would type it.
  std::string format(const Json& shown) const;

 private:
  template <typename T>
  Option& set(T& member, T to) {
    member = to;
    return *this;
  }
};

using Description = std::vector<Option>;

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
