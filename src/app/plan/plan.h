#pragma once

#include "rounds/runner.h"

// A plan file, as docs/plans.md describes it.
namespace rdmascope::app::plan {

/// Checks everything that can be checked before a run. `overrides` win over what the plan says.
/// Throws a usage error that starts with `source` and the line.
Plan parse_plan(std::string_view text, const std::string& source,
                const options::Settings& overrides, const Interrupt& interrupt);

}  // namespace rdmascope::app::plan
