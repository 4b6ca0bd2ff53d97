#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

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

}  // namespace rdmascope::options
