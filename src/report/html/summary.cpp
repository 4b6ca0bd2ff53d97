#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "report/html/charts.h"
#include "report/plan_view.h"

namespace rdmascope::report::html {
namespace {

constexpr size_t kMostFindings = 10;

/// What is wrong in a run, each thing once.
class Findings {
 public:
  void add(const std::string& text) {
    if (seen_.insert(text).second && seen_.size() <= kMostFindings)
      items_ += "<li>" + escape(text) + "</li>\n";
  }
  std::string render() const {
    if (seen_.empty()) return "";
    const size_t more = seen_.size() - std::min(seen_.size(), kMostFindings);
    return fmt::format("<ul>\n{}{}</ul>\n", items_,
                       more == 0 ? "" : fmt::format("<li>and {} more, below</li>\n", more));
  }

 private:
  std::set<std::string> seen_;
  std::string items_;
};

size_t count_of(const result::Document& document, Status status) {
  return static_cast<size_t>(std::ranges::count(document.results, status, &Result::status));
}

bool names_culprit(const Result& result) {
  return !result.details.value("culprits", Json::array()).empty();
}

// A port or a link that stands out is no pass, though its run measured all that was asked.
PlanOutcome outcome_of(const result::Document& document) {
  if (!passes_its_plan(document)) return outcome_named(document.tool["plan"].value("verdict", ""));
  if (count_of(document, Status::failed) > 0 ||
      std::ranges::any_of(document.results, names_culprit))
    return PlanOutcome::fail;
  if (document.is_unfinished || count_of(document, Status::interrupted) > 0)
    return PlanOutcome::interrupted;
  if (document.results.empty()) return PlanOutcome::not_run;
  return count_of(document, Status::ok) > 0 ? PlanOutcome::pass : PlanOutcome::unsupported;
}

Findings findings_in(const result::Document& document) {
  Findings findings;
  for (const Result& result : document.results) {
    for (const Json& culprit : result.details.value("culprits", Json::array()))
      findings.add(culprit.value("text", ""));
  }
  const Json plan = document.tool.value("plan", Json::object());
  for (const Json& check : plan.value("checks", Json::array())) {
    if (outcome_named(check.value("outcome", "")) != PlanOutcome::fail) continue;
    findings.add(fmt::format(
        "{}: '{}' failed: {}", check.value("run", ""), check.value("check", ""),
        join_names({what_was_found(check), check.value("at", ""), check.value("reason", "")})));
  }
  const bool has_measured = count_of(document, Status::ok) > 0;
  for (const Result& result : document.results) {
    if (result.errors.empty() || (result.status == Status::unsupported && has_measured)) continue;
    findings.add(result.benchmark + ": " + result.errors.front().headline());
  }
  return findings;
}

std::string render_verdict(bool is_good, const std::string& headline, const std::string& more) {
  return fmt::format("<div class='verdict{}'><p class='headline'>{}</p>\n{}</div>\n",
                     is_good ? " good" : "", escape(headline), more);
}

std::string render_run_verdict(const NamedRun& run) {
  const PlanOutcome outcome = outcome_of(run.document);
  const size_t skipped = count_of(run.document, Status::unsupported);
  return render_verdict(
      outcome == PlanOutcome::pass,
      fmt::format("{}: {}, with {} of {} measured{}", in_capitals(std::string(name_of(outcome))),
                  run.name, format_count(count_of(run.document, Status::ok)),
                  format_count(run.document.results.size(), "result"),
                  skipped == 0 ? "" : " and " + format_count(skipped) + " unsupported"),
      findings_in(run.document).render());
}

std::string render_comparison_verdict_of(const result::Comparison& comparison,
                                         std::span<const NamedRun> runs) {
  const result::Conclusion conclusion = comparison.conclusion();
  return render_verdict(
      conclusion == result::Conclusion::pass,
      fmt::format("{}: {} (new) against {} (old)", in_capitals(std::string(name_of(conclusion))),
                  runs[1].name, runs[0].name),
      view_to_html(render_comparison_verdict(comparison, kDelimited)));
}

}  // namespace

std::string render_summary(std::span<const NamedRun> runs) {
  std::string verdicts;
  for (const NamedRun& run : runs) verdicts += render_run_verdict(run);
  if (runs.size() != 2) return verdicts;
  const result::Comparison comparison =
      result::compare({&runs[0].document, 1}, {&runs[1].document, 1}, {.schema_of = schema_of});
  if (comparison.figure_count() == 0) return verdicts;
  // First, since two runs that passed must not hide a regression between them.
  return render_comparison_verdict_of(comparison, runs) + verdicts +
         view_to_html(render_compared_points(comparison, /*shows_all=*/false, kDelimited));
}

}  // namespace rdmascope::report::html
