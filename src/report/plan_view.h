#pragma once

#include <array>

#include "report/text.h"

namespace rdmascope::report {

/// Of one check of a plan, or of the whole plan.
enum class PlanOutcome { pass, fail, unsupported, skipped, not_run, interrupted };

constexpr auto kPlanOutcomeNames = std::to_array<std::string_view>(
    {"pass", "fail", "unsupported", "skipped", "not run", "interrupted"});

constexpr std::string_view name_of(PlanOutcome outcome) {
  return kPlanOutcomeNames.at(static_cast<size_t>(outcome));
}

/// The checks and the verdict of the plan that made a document; empty if none did.
std::string render_plan(const result::Document& document, const Style& style);

}  // namespace rdmascope::report
