#include "app/plan/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/naming.h"
#include "run/exit_code.h"

namespace rdmascope::app::plan {
namespace {

using result::Result;
using result::Status;

struct Finding {
  std::string outcome;
  Json more = Json::object();
};

Finding whether_it_ran(const Run& run, std::span<const Result> results) {
  size_t wanted = 0;
  for (const Job& job : run.jobs) wanted += job.points.size() * run.options.repeat;
  const auto measured = std::ranges::count(results, Status::ok, &Result::status);
  Finding finding{"pass", {{"measured", measured}, {"wanted", wanted}}};
  const bool may_skip = run.is_optional || run.jobs.front().is_survey;
  const auto blame = [&](Status status, const char* outcome) {
    const auto first = std::ranges::find(results, status, &Result::status);
    if (first == results.end()) return;
    finding.outcome = outcome;
    finding.more["at"] = report::PointNames(results).parameters(*first);
    if (!first->errors.empty()) finding.more["reason"] = first->errors.front().headline();
  };
  // From the mildest to the gravest.
  blame(Status::unsupported, !may_skip ? "unsupported" : measured > 0 ? "pass" : "skipped");
  if (results.size() < wanted) finding.outcome = "not run";
  blame(Status::interrupted, "not run");
  blame(Status::failed, "fail");
  return finding;
}

// Every measured point and repetition must meet it; the worst one is reported.
Finding whether_it_holds(const Expectation& expectation, std::span<const Result> results) {
  const Result* worst = nullptr;
  double worst_value = 0;
  for (const Result& result : results) {
    if (result.status != Status::ok) continue;
    const auto value = expectation.figure().in(result);
    if (!value) {
      return {"fail",
              {{"at", report::PointNames(results).parameters(result)},
               {"reason", "these options give no " + expectation.figure().key()}}};
    }
    if (worst != nullptr && expectation.worse_of(worst_value, *value) == worst_value) continue;
    worst = &result;
    worst_value = *value;
  }
  if (worst == nullptr) return {"skipped"};
  return {expectation.is_met_by(worst_value) ? "pass" : "fail",
          {{"metric", expectation.figure().key()},
           {"worst", worst_value},
           {"at", report::PointNames(results).parameters(*worst)}}};
}

}  // namespace

void Judge::add(const Run& run, std::span<const Result> results) {
  const bool measured = std::ranges::count(results, Status::ok, &Result::status) > 0;
  measured_any_ |= measured;
  wanted_two_ends_ |= run.has_two_ends();
  measured_two_ends_ |= run.has_two_ends() && measured;
  Finding finding = whether_it_ran(run, results);
  add_check(run, "runs", std::move(finding.outcome), finding.more);
  for (const Expectation& expectation : run.expectations) {
    finding = whether_it_holds(expectation, results);
    add_check(run, expectation.text(), std::move(finding.outcome), finding.more);
  }
}

void Judge::add_check(const Run& run, std::string text, std::string outcome, const Json& more) {
  checks_.push_back(
      {{"run", run.name}, {"check", std::move(text)}, {"outcome", std::move(outcome)}});
  checks_.back().update(more);
}

bool Judge::has_outcome(std::string_view outcome) const {
  return std::ranges::any_of(
      checks_, [&](const Json& check) { return check["outcome"].get<std::string>() == outcome; });
}

std::string Judge::verdict() const {
  if (interrupt_.is_raised()) return "interrupted";
  if (has_outcome("fail") || has_outcome("not run")) return "fail";
  // Skipping must not make a node fit that cannot talk at all.
  const bool is_empty = !measured_any_ || (wanted_two_ends_ && !measured_two_ends_);
  return has_outcome("unsupported") || is_empty ? "unsupported" : "pass";
}

int Judge::exit_code() const {
  const std::string word = verdict();
  if (word == "interrupted") return exit_code_of({.kind = FaultKind::interrupted}, interrupt_);
  if (word == "unsupported") return kExitUnsupported;
  return word == "pass" ? 0 : kExitFailed;
}

Json Judge::to_json(const std::string& plan_name) const {
  return {{"name", plan_name}, {"verdict", verdict()}, {"checks", checks_}};
}

}  // namespace rdmascope::app::plan
