#pragma once

#include <string>
#include <vector>

#include "rounds/runner.h"

// A plan file, as docs/plans.md describes it.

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

/// Checks everything that can be checked before a run. `overrides` win over what the plan says.
/// Throws a usage error that starts with `source` and the line.
Plan parse_plan(std::string_view text, const std::string& source,
                const options::Settings& overrides, const Interrupt& interrupt);

}  // namespace rdmascope::app::plan
