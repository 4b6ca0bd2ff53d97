#pragma once

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "report/naming.h"
#include "report/schemas.h"
#include "result/enum_names.h"

namespace rdmascope::report {

/// Of one check of a plan, or of the whole plan.
enum class PlanOutcome { pass, fail, unsupported, skipped, not_run, interrupted };

constexpr auto kPlanOutcomeNames = std::to_array<std::string_view>(
    {"pass", "fail", "unsupported", "skipped", "not run", "interrupted"});

constexpr std::string_view name_of(PlanOutcome outcome) {
  return kPlanOutcomeNames.at(static_cast<size_t>(outcome));
}

inline PlanOutcome outcome_named(const std::string& word) {
  return result::enum_named<PlanOutcome>(word, kPlanOutcomeNames).value_or(PlanOutcome::fail);
}

inline std::string what_was_found(const Json& check) {
  if (check.contains("worst"))
    return figure_text(unit_of(check.value("metric", "")), check["worst"]);
  if (!check.contains("wanted")) return "";
  return fmt::format("{} of {}", check.value("measured", 0), check.value("wanted", 0));
}

/// True if no plan made it.
inline bool passes_its_plan(const result::Document& document) {
  const Json plan = document.tool.value("plan", Json::object());
  return plan.empty() || outcome_named(plan.value("verdict", "")) == PlanOutcome::pass;
}

/// The checks and the verdict of the plan that made a document; empty if none did.
inline std::string render_plan(const result::Document& document, const Style& style) {
  const Json plan = document.tool.value("plan", Json::object());
  if (plan.empty()) return "";
  TextTable table({"run", "check", "outcome", "worst", "at"}, 5);
  std::string reasons;
  std::map<std::string, size_t> counts;
  for (const Json& check : plan.value("checks", Json::array())) {
    const std::string run = check.value("run", "");
    const std::string word = check.value("outcome", "");
    const PlanOutcome outcome = outcome_named(word);
    const bool is_bad = outcome != PlanOutcome::pass && outcome != PlanOutcome::skipped;
    const bool has_reason = check.contains("reason");
    ++counts[word];
    table.add({run, check.value("check", ""), is_bad ? in_capitals(word) : word,
               what_was_found(check), has_reason ? "" : check.value("at", "")},
              is_bad);
    if (check.contains("warning")) {
      reasons +=
          style.yellow("warning:") + ' ' + paragraph(run + ": " + check.value("warning", ""), 9);
    }
    if (!has_reason) continue;
    const std::string where = join_names({run, check.value("at", "")});
    reasons += paragraph(fmt::format("{}: {}", where, check.value("reason", "")), 2);
  }
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [outcome, count] : counts)
    totals.push_back(fmt::format("{} {}", count, outcome));
  const std::string verdict = plan.value("verdict", "");
  const std::string line = printable(
      fmt::format("{}: {} ({})", in_capitals(verdict), plan.value("name", ""), join_names(totals)));
  return table.render(style) + reasons + '\n' +
         (outcome_named(verdict) == PlanOutcome::pass ? style.bold(line) : style.red(line)) + '\n';
}

}  // namespace rdmascope::report
