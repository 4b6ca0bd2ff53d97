#pragma once

#include <string>
#include <vector>

#include "base/error.h"

// A plan's TOML, reduced to keys and text.
namespace rdmascope::app::plan {

struct Value {
  std::string text;  // as it would be typed on the command line
  size_t line = 0;
};

struct Entry {
  std::string key;  // in lower case, with dashes for underscores
  size_t line = 0;
  std::vector<Value> values;  // those of a list, or the only one

  /// Throws a usage error for a list.
  const std::string& only() const;
};

struct Section {
  size_t line = 1;
  std::vector<Entry> entries;  // in the file's order

  const Entry* find(std::string_view key) const;
};

struct Sections {
  Section top;
  Section defaults;
  std::vector<Section> runs;
};

/// A mistake on one line of a plan.
class LineError : public Error {
 public:
  LineError(size_t line, const Error& error) : Error(error), line_(line) {}
  size_t line() const { return line_; }

 private:
  size_t line_;
};

/// Runs `action`, and gives `line` to an Error of its that has none.
template <typename Action>
auto on_line(size_t line, const Action& action) {
  try {
    return action();
  } catch (const LineError&) {
    throw;
  } catch (const Error& error) {
    throw LineError(line, error);
  }
}

/// Throws a LineError.
Sections read_sections(std::string_view text);

}  // namespace rdmascope::app::plan
