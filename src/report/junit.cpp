#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "report/blocks.h"
#include "report/formats.h"
#include "report/html/drawing.h"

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
  const std::string message = escape(test.message);
  return fmt::format(
      "    <testcase classname=\"{0}\" name=\"{1}\"><{2}{3}>{4}</{2}></testcase>\n",
      escape(test.group), escape(test.name), kElements.at(static_cast<size_t>(test.outcome)),
      test.outcome == CaseOutcome::passed ? "" : " message=\"" + message + '"', message);
}

/// The verdict names the whole. It is a case too where the others would read as a pass.
std::string render_suite(const std::string& name, std::vector<TestCase> cases,
                         const result::Verdict& verdict) {
  const auto count = [&](CaseOutcome outcome) {
    return std::ranges::count(cases, outcome, &TestCase::outcome);
  };
  if (verdict.outcome != result::Outcome::pass &&
      count(CaseOutcome::failure) + count(CaseOutcome::error) == 0) {
    cases.push_back(
        {"rdmascope", "verdict",
         verdict.outcome == result::Outcome::fail ? CaseOutcome::failure : CaseOutcome::error,
         fmt::format("{}: {}", name_of(verdict.outcome), fmt::join(verdict.reasons, "; "))});
  }
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"verdict: {}\">\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
      name_of(verdict.outcome), escape(name), cases.size(), count(CaseOutcome::failure),
      count(CaseOutcome::error), count(CaseOutcome::skipped));
  for (const TestCase& test : cases) text += render_case(test);
  return text + "  </testsuite>\n</testsuites>\n";
}

CaseOutcome case_outcome_of(result::Change change) {
  if (change == result::Change::inconclusive) return CaseOutcome::skipped;
  return change == result::Change::worse ? CaseOutcome::failure : CaseOutcome::passed;
}

CaseOutcome case_outcome_of(result::CheckOutcome outcome) {
  switch (outcome) {
    case result::CheckOutcome::pass: return CaseOutcome::passed;
    case result::CheckOutcome::fail: return CaseOutcome::failure;
    case result::CheckOutcome::skipped: return CaseOutcome::skipped;
    default: return CaseOutcome::error;
  }
}

}  // namespace

std::string render_junit(const result::Comparison& comparison, const result::Verdict& verdict) {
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
      cases.push_back({group, entry.figure.key(), case_outcome_of(entry.change),
                       fmt::format("{}: {}{}", name_of(entry.change), change_text(entry),
                                   entry.is_disturbed          ? ", disturbed"
                                   : entry.lacks_repetitions() ? ", with too few repetitions"
                                                               : "")});
    }
  }
  return render_suite("rdmascope compare", cases, verdict);
}

std::string render_junit(const result::Document& document) {
  const result::PlanChecks plan = document.tool.plan.value_or(result::PlanChecks{"rdmascope run"});
  std::vector<TestCase> cases;
  std::map<std::string, size_t> seen;
  for (const result::PlanCheck& check : plan.checks) {
    TestCase test{
        check.run, check.check, case_outcome_of(check.outcome),
        join_names({std::string(name_of(check.outcome)), what_was_found(check),
                    check.at.value_or(""), check.reason.value_or(""), check.warning.value_or("")})};
    // CI systems drop a case whose names they have seen.
    if (const size_t ordinal = ++seen[test.group + '\n' + test.name]; ordinal > 1)
      test.name += fmt::format(" ({})", ordinal);
    cases.push_back(std::move(test));
  }
  return render_suite(plan.name, cases, document.verdict.value_or(result::Verdict()));
}

}  // namespace rdmascope::report
