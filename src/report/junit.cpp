#include <fmt/format.h>

#include <algorithm>

#include "report/formats.h"
#include "report/html/drawing.h"
#include "report/plan_view.h"

namespace rdmascope::report {
namespace {

/// A failure is a test that was made and not met; an error is one that could not be made.
enum class CaseOutcome { passed, failure, error, skipped };

struct TestCase {
  std::string group;
  std::string name;
  CaseOutcome outcome = CaseOutcome::passed;
  std::string message;
};

std::string render_case(const TestCase& test) {
  constexpr std::array kElements{"system-out", "failure", "error", "skipped"};
  const std::string message = html::escape(test.message);
  return fmt::format("    <testcase classname=\"{0}\" name=\"{1}\"><{2}{3}>{4}</{2}></testcase>\n",
                     html::escape(test.group), html::escape(test.name),
                     kElements.at(static_cast<size_t>(test.outcome)),
                     test.outcome == CaseOutcome::passed ? "" : " message=\"" + message + '"',
                     message);
}

std::string render_suite(const std::string& name, const std::vector<TestCase>& cases) {
  const auto count = [&](CaseOutcome outcome) {
    return std::ranges::count(cases, outcome, &TestCase::outcome);
  };
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
      html::escape(name), cases.size(), count(CaseOutcome::failure), count(CaseOutcome::error),
      count(CaseOutcome::skipped));
  for (const TestCase& test : cases) text += render_case(test);
  return text + "  </testsuite>\n</testsuites>\n";
}

CaseOutcome case_outcome_of(result::Verdict verdict) {
  if (verdict == result::Verdict::inconclusive) return CaseOutcome::skipped;
  return verdict == result::Verdict::worse ? CaseOutcome::failure : CaseOutcome::passed;
}

CaseOutcome case_outcome_of(PlanOutcome outcome) {
  switch (outcome) {
    case PlanOutcome::pass: return CaseOutcome::passed;
    case PlanOutcome::fail: return CaseOutcome::failure;
    case PlanOutcome::skipped: return CaseOutcome::skipped;
    default: return CaseOutcome::error;
  }
}

}  // namespace

std::string render_junit(const result::Comparison& comparison) {
  const PointNames names = compared_point_names(comparison);
  std::vector<TestCase> cases;
  for (const result::PointComparison& point : comparison.points) {
    const std::string group = names.full(point.example);
    if (!point.failure.empty()) {
      cases.push_back({group, "runs",
                       point.failed_in_run ? CaseOutcome::failure : CaseOutcome::error,
                       point.failure});
    }
    for (const result::FigureComparison& entry : point.figures) {
      cases.push_back({group, entry.figure.key(), case_outcome_of(entry.verdict),
                       fmt::format("{}: {}{}", name_of(entry.verdict), change_text(entry),
                                   entry.lacks_repetitions() ? ", with too few repetitions" : "")});
    }
  }
  if (comparison.figure_count() == 0) {
    cases.push_back({"compare", "figures", CaseOutcome::error, "no point was measured in both"});
  }
  return render_suite("rdmascope compare", cases);
}

std::string render_junit(const result::Document& document) {
  const Json plan = document.tool.value("plan", Json::object());
  std::vector<TestCase> cases;
  std::map<std::string, size_t> seen;
  for (const Json& check : plan.value("checks", Json::array())) {
    const std::string word = check.value("outcome", "");
    TestCase test{check.value("run", ""), check.value("check", ""),
                  case_outcome_of(outcome_named(word)),
                  join_names({word, what_was_found(check), check.value("at", ""),
                              check.value("reason", "")})};
    // CI systems drop a case whose names they have seen.
    if (const size_t ordinal = ++seen[test.group + '\n' + test.name]; ordinal > 1)
      test.name += fmt::format(" ({})", ordinal);
    cases.push_back(std::move(test));
  }
  // A plan that skipped too much, or was cut short, has no failing check of its own.
  const std::string verdict = plan.value("verdict", "not run");
  if (case_outcome_of(outcome_named(verdict)) == CaseOutcome::error)
    cases.push_back({"plan", "verdict", CaseOutcome::error, verdict});
  return render_suite(plan.value("name", "rdmascope run"), cases);
}

}  // namespace rdmascope::report
