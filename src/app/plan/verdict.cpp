#include "app/plan/verdict.h"

#include <algorithm>

#include "app/mesh_expectations.h"
#include "report/naming.h"
#include "result/ports.h"
#include "run/exit_code.h"

namespace rdmascope::app::plan {
namespace {

using report::PlanOutcome;
using result::Result;
using result::Status;

struct CheckResult {
  PlanOutcome outcome;
  Json more = Json::object();
};

CheckResult whether_it_ran(const Run& run, std::span<const Result> whole) {
  size_t wanted = 0;
  for (const Job& job : run.jobs) wanted += job.points.size() * run.options.repeat;
  const bool is_cut_short = whole.size() < wanted;
  // Each port counts, and so does a failure that belongs to none of them.
  std::vector<Result> results = result::by_port(whole);
  wanted = std::max(wanted, whole.size()) + results.size() - whole.size();
  const auto measured = std::ranges::count(results, Status::ok, &Result::status);
  std::ranges::copy_if(whole, std::back_inserter(results), result::has_ports);
  CheckResult check{PlanOutcome::pass, {{"measured", measured}, {"wanted", wanted}}};
  const bool may_skip = run.is_optional || run.jobs.front().is_survey;
  const auto blame = [&](Status status, PlanOutcome outcome) {
    const auto first = std::ranges::find(results, status, &Result::status);
    if (first == results.end()) return;
    check.outcome = outcome;
    check.more["at"] = report::PointNames(results).parameters(*first);
    if (!first->errors.empty()) check.more["reason"] = first->errors.front().headline();
  };
  const PlanOutcome if_skipped = measured > 0 ? PlanOutcome::pass : PlanOutcome::skipped;
  // From the mildest to the gravest.
  blame(Status::unsupported, may_skip ? if_skipped : PlanOutcome::unsupported);
  if (is_cut_short) check.outcome = PlanOutcome::not_run;
  blame(Status::interrupted, PlanOutcome::not_run);
  blame(Status::failed, PlanOutcome::fail);
  return check;
}

// Every point, port and repetition must meet it; the worst one is reported. One that failed can
// break it, as with a count of corrupt messages, but never meet it.
CheckResult whether_it_holds(const Expectation& expectation, std::span<const Result> results) {
  if (expectation.is_senseless()) return {PlanOutcome::fail, {{"reason", expectation.doubt()}}};
  const report::PointNames names(results);
  const result::Figure& figure = expectation.figure();
  const Result* worst = nullptr;
  double worst_value = 0;
  bool is_complete = !results.empty();
  for (const Result& result : results) {
    if (result.status == Status::unsupported) continue;
    const auto value = figure.in(result);
    if (result.status != Status::ok) {
      is_complete = false;
      if (result.elapsed_ns == 0 || figure.unit != result::Unit::count || !value) continue;
    }
    if (!value) {
      return {
          PlanOutcome::fail,
          {{"at", names.parameters(result)}, {"reason", "these options give no " + figure.key()}}};
    }
    if (worst != nullptr && expectation.worse_of(worst_value, *value) == worst_value) continue;
    worst = &result;
    worst_value = *value;
  }
  if (worst == nullptr) return {is_complete ? PlanOutcome::skipped : PlanOutcome::not_run};
  const PlanOutcome if_met = is_complete ? PlanOutcome::pass : PlanOutcome::not_run;
  CheckResult check{
      expectation.is_met_by(worst_value) ? if_met : PlanOutcome::fail,
      {{"metric", figure.key()}, {"worst", worst_value}, {"at", names.parameters(*worst)}}};
  if (!expectation.doubt().empty()) check.more["warning"] = expectation.doubt();
  return check;
}

}  // namespace

void Checks::add(const Run& run, std::span<const Result> results) {
  const std::vector<Result> by_port = result::by_port(results);
  const bool measured = std::ranges::count(by_port, Status::ok, &Result::status) > 0;
  measured_any_ |= measured;
  wanted_two_ends_ |= run.has_two_ends();
  measured_two_ends_ |= run.has_two_ends() && measured;
  const auto record = [&](const std::string& text, const CheckResult& check) {
    checks_.push_back({{"run", run.name}, {"check", text}, {"outcome", name_of(check.outcome)}});
    checks_.back().update(check.more);
    outcomes_.insert(check.outcome);
  };
  record("runs", whether_it_ran(run, results));
  if (run.is_mesh() && !results.empty()) {
    const report::PointNames names(results);
    for (const Result& result : results) {
      for (const Json& tally : result.details.value("expectations", Json::array())) {
        Json check = check_of_tally(tally, result, names.parameters(result));
        check["run"] = run.name;
        record(check["check"], {report::outcome_named(check["outcome"]), check});
      }
    }
    return;
  }
  for (const Expectation& expectation : run.expectations) {
    record(expectation.text(), whether_it_holds(expectation, by_port));
  }
}

PlanOutcome Checks::verdict() const {
  if (interrupt_.is_raised()) return PlanOutcome::interrupted;
  if (outcomes_.contains(PlanOutcome::fail) || outcomes_.contains(PlanOutcome::not_run))
    return PlanOutcome::fail;
  // Skipping must not make a node fit that cannot talk at all.
  const bool is_empty = !measured_any_ || (wanted_two_ends_ && !measured_two_ends_);
  return outcomes_.contains(PlanOutcome::unsupported) || is_empty ? PlanOutcome::unsupported
                                                                  : PlanOutcome::pass;
}

int Checks::exit_code() const {
  switch (verdict()) {
    case PlanOutcome::pass: return 0;
    case PlanOutcome::unsupported: return kExitUnsupported;
    case PlanOutcome::interrupted:
      return exit_code_of({.kind = FaultKind::interrupted}, interrupt_);
    default: return kExitFailed;
  }
}

Json Checks::to_json(const std::string& plan_name) const {
  return {{"name", plan_name}, {"verdict", name_of(verdict())}, {"checks", checks_}};
}

}  // namespace rdmascope::app::plan
