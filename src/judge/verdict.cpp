#include "judge/verdict.h"

#include <cmath>
#include <set>

#include "traffic/metrics.h"

namespace rdmascope::judge {
namespace {

using result::BoundTally;
using result::CheckOutcome;
using result::Outcome;
using result::PlanCheck;

constexpr int kExitUsage = 2;
constexpr const char* kWhetherItRan = "runs";
constexpr const char* kNoLink = "over loopback no data crosses a link; run between two hosts";

/// Where no host has a device, they are all named, but none is at fault.
bool has_culprits(const Result& result) {
  return !result.details.culprits.empty() && result.status != Status::unsupported;
}

PlanCheck whether_it_ran(const RunTerms& terms, Results whole) {
  // Each port counts, and so does a failure that belongs to none of them.
  std::vector<Result> results = result::by_port(whole);
  PlanCheck check{terms.name, kWhetherItRan, CheckOutcome::pass,
                  std::ranges::count(results, Status::ok, &Result::status),
                  std::max(terms.results, whole.size()) + results.size() - whole.size()};
  std::ranges::copy_if(whole, std::back_inserter(results), result::has_ports);
  const auto blame = [&](CheckOutcome outcome, const auto& applies) {
    const auto first = std::ranges::find_if(results, applies);
    if (first == results.end()) return;
    check.outcome = outcome;
    check.at = PointNames(results).parameters(*first);
    if (!first->details.culprits.empty()) check.reason = first->details.culprits.front().text;
    if (!first->errors.empty()) check.reason = first->errors.front().headline();
  };
  const auto is = [](Status status) {
    return [status](const Result& one) { return one.status == status; };
  };
  // From the mildest to the gravest.
  if (terms.may_skip)
    blame(check.measured > 0U ? CheckOutcome::pass : CheckOutcome::skipped,
          is(Status::unsupported));
  if (whole.size() < terms.results) check.outcome = CheckOutcome::not_run;
  if (!terms.may_skip) blame(CheckOutcome::unsupported, is(Status::unsupported));
  blame(CheckOutcome::not_run, is(Status::interrupted));
  blame(CheckOutcome::fail, has_culprits);
  blame(CheckOutcome::fail, is(Status::failed));
  return check;
}

void add_caveats(const Expectation& expectation, Results results, PlanCheck& check) {
  const result::Figure& figure = expectation.figure();
  std::set<std::string_view> caveats;
  for (const Result& result : results) {
    const result::Step* step = result.find_step(figure.name, figure.side);
    if (step != nullptr && step->is_queued && figure.is_time())
      caveats.insert(
          "that time includes the wait behind the other connections; --window 1 gives one "
          "connection's own");
    if (result.has(result::kDisturbed) && check.outcome == CheckOutcome::pass)
      caveats.insert("the figure was disturbed");
  }
  if (!caveats.empty()) check.warning = fmt::format("{}", fmt::join(caveats, "; "));
  if (expectation.doubt().empty()) return;
  check.outcome = CheckOutcome::undecided;
  check.reason = expectation.doubt();
}

// What has failed can break a bound, but never meet it.
PlanCheck check_of(const std::string& run, const BoundTally& tally, bool is_complete) {
  PlanCheck check{run, tally.expect, is_complete ? CheckOutcome::pass : CheckOutcome::not_run};
  if (!tally.unmet.empty() || tally.without_figure > 0) check.outcome = CheckOutcome::fail;
  if (check.outcome == CheckOutcome::pass && tally.disturbed + tally.too_few_samples > 0) {
    check.outcome = CheckOutcome::undecided;
    check.reason = tally.disturbed > 0
                       ? "it is missed, but by a figure that was disturbed"
                       : "there are too few samples for that percentile; measure more";
  }
  if (tally.worst) {
    check.metric = tally.figure;
    check.worst = std::get<2>(*tally.worst);
  }
  return check;
}

PlanCheck whether_flows_meet(const std::string& run, const BoundTally& tally, const Result& mesh,
                             const std::string& point) {
  PlanCheck check = check_of(run, tally, mesh.status == Status::ok);
  const std::string flows = format_count(tally.flows, "flow");
  check.at = point;
  if (tally.worst) {
    const auto [from, to, value] = *tally.worst;
    const size_t unmet = tally.unmet.size();
    check.at = join_names(
        {point,
         fmt::format("client {}, server {}", mesh.details.endpoints.at(from).name,
                     mesh.details.endpoints.at(to).name),
         unmet == 0 ? "" : fmt::format("unmet in {} of {}", format_count(unmet), flows)});
  }
  if (tally.flows == 0 && check.outcome == CheckOutcome::pass) {
    check.outcome = CheckOutcome::fail;
    check.reason = kNoLink;
  } else if (tally.without_figure > 0) {
    check.reason = fmt::format("{} of {} gave no {}: these options give none",
                               format_count(tally.without_figure), flows, tally.figure);
  }
  return check;
}

// Every point, port and repetition must; the worst one is reported.
PlanCheck whether_results_meet(const std::string& run, const Expectation& expectation,
                               Results results) {
  const PointNames names(results);
  const result::Figure& figure = expectation.figure();
  BoundTally tally = expectation.start_tally();
  bool is_complete = !results.empty();
  for (uint32_t index = 0; index < results.size(); ++index) {
    const Result& result = results[index];
    if (result.status == Status::unsupported) continue;
    const auto value = figure.in(result);
    if (result.status != Status::ok) {
      is_complete = false;
      // Of a failure only the counts hold, such as that of corrupt messages.
      if (result.elapsed_ns == 0 || figure.unit != Unit::count || !value) continue;
    }
    if (!value) {
      return {.run = run,
              .check = expectation.text(),
              .at = names.parameters(result),
              .reason = result.parameters.contains("loopback") && expectation.needs_link() ? kNoLink
                        : figure.is_counter            ? "no port has a counter " + figure.key()
                        : result.benchmark == "doctor" ? "a port does not tell its " + figure.key()

                                                       : "these options give no " + figure.key()};
    }
    expectation.count({index, index, value}, figure.lacks_samples(result),
                      result.has(result::kDisturbed), tally);
  }
  PlanCheck check = check_of(run, tally, is_complete);
  if (!tally.worst && is_complete) check.outcome = CheckOutcome::skipped;
  if (tally.worst) check.at = names.parameters(results[std::get<0>(*tally.worst)]);
  add_caveats(expectation, results, check);
  return check;
}

/// What a mesh in which nothing stands out has shown.
std::vector<std::string> grounds_for_passing(const Result& mesh) {
  const auto shape = decode<result::MeshShape>(mesh.parameters);
  const result::Details& details = mesh.details;
  if (shape.benchmark == "doctor") {
    return {fmt::format("{} of {} probes arrived. No port, link or setting stands out.",
                        format_count(mesh.count(kMessages)),
                        format_count(mesh.count(kMessages) + mesh.count(traffic::kLost)))};
  }
  const auto on_rails = std::ranges::count_if(details.endpoints, [&](const auto& endpoint) {
    return details.rails.empty() || endpoint.rail;
  });
  if (!details.matrix || details.matrix->cells.empty() || on_rails <= 2)
    return {"every flow worked. There is too little to compare their speeds."};
  std::vector<std::string> grounds{"every flow worked. No host or link stands out."};
  if (const uint64_t cleared = mesh.count(result::kClearedFlows); cleared > 0)
    grounds.push_back(format_count(cleared, "flow") +
                      " looked slow at first, as shown, and did well when run again.");
  if (mesh.has(result::kNoticeableLoss)) {
    const auto amount = [&](const Metric& metric) {
      const double loss = mesh.number(metric);
      return details.matrix->higher_is_better
                 ? fmt::format("a loss of {:.0f}%", std::ceil(100 * loss))
                 : fmt::format("{:.1f} times the time", 1 / (1 - loss));
    };
    grounds.push_back(
        fmt::format("It would have noticed {} at a port, and {} on any path that it tried.",
                    amount(result::kNoticeableLoss), amount(result::kNoticeablePathLoss)));
  }
  // A flow that keeps its --rate has the same figure however much more it could do.
  if (details.matrix->higher_is_better && shape.rate.is_number())
    grounds.emplace_back("Under --rate, only a flow that falls far behind it would.");
  return grounds;
}

/// All that speaks for each outcome, each thing once.
class Reasons {
 public:
  void add(Outcome outcome, const std::string& text, const std::string& point = "") {
    if (!seen_.emplace(outcome, text).second) return;
    by_outcome_[outcome].push_back(point.empty() ? text : fmt::format("{} ({})", text, point));
  }
  bool has(Outcome outcome) const { return by_outcome_.contains(outcome); }

  void add_results(Results results) {
    const PointNames names(results);
    for (const Result& result : results) {
      if (!has_culprits(result)) continue;
      for (const result::Finding& culprit : result.details.culprits)
        add(Outcome::fail, culprit.text, names.parameters(result));
    }
    for (const Result& result : results) add_result(result, names.parameters(result));
  }

  void add_check(const PlanCheck& check) {
    const std::string text = fmt::format(
        "{}: '{}' {}: {}", check.run, check.check,
        check.outcome == CheckOutcome::fail ? "failed" : name_of(check.outcome),
        join_names({what_was_found(check), check.at.value_or(""), check.reason.value_or("")}));
    if (check.outcome == CheckOutcome::fail && check.check != kWhetherItRan)
      add(Outcome::fail, text);
    if (check.outcome == CheckOutcome::undecided) add(Outcome::undecided, text);
    if (check.outcome == CheckOutcome::unsupported)
      add(Outcome::unsupported, fmt::format("{}: {}", check.run, check.reason.value_or("")));
    if (check.outcome == CheckOutcome::not_run) unrun_.push_back(text);
  }

  result::Verdict gravest() {
    // Nothing else explains why something was not run.
    if (!has(Outcome::fail) && !has(Outcome::unsupported) && !has(Outcome::interrupted)) {
      for (const std::string& text : unrun_) add(Outcome::fail, text);
    }
    for (const Outcome outcome :
         {Outcome::interrupted, Outcome::fail, Outcome::undecided, Outcome::unsupported}) {
      if (!has(outcome)) continue;
      // What was found before a signal still counts.
      if (outcome == Outcome::interrupted)
        std::ranges::copy(by_outcome_[Outcome::fail], std::back_inserter(by_outcome_[outcome]));
      return {outcome, by_outcome_[outcome]};
    }
    return {Outcome::pass, by_outcome_[Outcome::pass]};
  }

 private:
  void add_result(const Result& result, const std::string& point) {
    const bool is_mesh = result.benchmark == result::kMeshName;
    if (result.status == Status::failed && result.details.culprits.empty()) {
      if (is_mesh) add(Outcome::fail, "the mesh failed, and no single host or link explains it.");
      add(Outcome::fail,
          fmt::format("{}: {}", result.benchmark,
                      result.errors.empty() ? "failed" : result.errors[0].headline()));
    }
    if (const uint64_t undecided = result.count(result::kUndecidedFlows); undecided > 0) {
      add(Outcome::undecided,
          format_count(undecided, "flow") +
              (result.has(result::kDisturbed)
                   ? " looked slow, but the run was disturbed."
                   : " looked slow, with too little evidence to name anybody."),
          point);
    }
    for (const std::string& doubt : result.details.doubts) add(Outcome::undecided, doubt, point);
    if (!is_mesh || result.status != Status::ok) return;
    for (const std::string& text : grounds_for_passing(result)) add(Outcome::pass, text);
  }

  std::map<Outcome, std::vector<std::string>> by_outcome_;
  std::set<std::pair<Outcome, std::string>> seen_;
  std::vector<std::string> unrun_;
};

result::Verdict weigh(const result::Document& document, std::span<const PlanCheck> checks,
                      bool is_interrupted, bool is_empty) {
  Reasons reasons;
  reasons.add_results(document.results);
  for (const PlanCheck& check : checks) reasons.add_check(check);
  if (is_interrupted) reasons.add(Outcome::interrupted, "a signal ended the run.");
  if (document.unfinished && !reasons.has(Outcome::fail))
    reasons.add(Outcome::interrupted, "the run was killed, or still lasts.");
  if (is_empty && !reasons.has(Outcome::unsupported))
    reasons.add(Outcome::unsupported, "this host or device can do too little of what was asked.");
  return reasons.gravest();
}

// Among dozens of figures some are always too noisy to tell, so that alone leaves nothing open.
bool is_open(const result::Comparison& comparison, bool is_strict) {
  return std::ranges::any_of(comparison.points, [&](const result::PointComparison& point) {
    return std::ranges::any_of(point.figures, [&](const result::FigureComparison& entry) {
      return entry.lacks_repetitions() || entry.is_disturbed || (is_strict && entry.is_suspect());
    });
  });
}

std::string what_regressed(const result::PointComparison& point) {
  std::vector<std::string> names{""};
  for (const result::FigureComparison& entry : point.figures) {
    const std::string name = step_name(entry.figure.name, entry.figure.side);
    if (entry.change == result::Change::worse && names.back() != name) names.push_back(name);
  }
  return join_names(names);
}

}  // namespace

void Checklist::add(const RunTerms& terms, Results results) {
  const PlanCheck& ran = checks_.emplace_back(whether_it_ran(terms, results));
  measured_any_ |= ran.measured > 0U;
  wanted_two_ends_ |= terms.has_two_ends;
  measured_two_ends_ |= terms.has_two_ends && ran.measured > 0U;
  if (results.empty() || results.front().benchmark != result::kMeshName) {
    for (const Expectation& expectation : terms.expectations)
      checks_.push_back(whether_results_meet(terms.name, expectation, result::by_port(results)));
    return;
  }
  const PointNames names(results);
  for (const Result& result : results) {
    for (size_t index = 0; const BoundTally& tally : result.details.expectations) {
      checks_.push_back(whether_flows_meet(terms.name, tally, result, names.parameters(result)));
      if (index < terms.expectations.size())
        add_caveats(terms.expectations[index++], {&result, 1}, checks_.back());
    }
  }
}

void Checklist::conclude(result::Document& document, bool is_interrupted,
                         const std::string& plan_name) const {
  // Skipping must not make a node fit that cannot talk at all.
  const bool is_empty = !measured_any_ || (wanted_two_ends_ && !measured_two_ends_);
  const result::Verdict verdict = weigh(document, checks_, is_interrupted, is_empty);
  document.verdict = verdict;
  if (!plan_name.empty()) document.tool.plan = {plan_name, verdict.outcome, checks_};
}

void add_failure(result::Document& document, const std::string& reason) {
  result::Verdict verdict = document.verdict.value_or(result::Verdict());
  if (verdict.outcome != Outcome::fail && verdict.outcome != Outcome::interrupted) verdict = {};
  verdict.reasons.push_back(reason);
  if (document.tool.plan) document.tool.plan->verdict = verdict.outcome;
  document.verdict = std::move(verdict);
}

void judge_as_it_stands(result::Document& document, bool is_interrupted, bool may_skip) {
  is_interrupted |= std::ranges::count(document.results, Status::interrupted, &Result::status) > 0;
  if (auto& plan = document.tool.plan) {
    document.verdict = weigh(document, plan->checks, plan->verdict == Outcome::interrupted,
                             plan->verdict == Outcome::unsupported);
    return;
  }
  Checklist checks;
  checks.add({document.results.empty() ? "" : document.results[0].benchmark, 1, may_skip},
             document.results);
  checks.conclude(document, is_interrupted);
}

result::Verdict verdict_of(const result::Comparison& comparison, bool is_strict) {
  using result::Conclusion;
  result::Verdict verdict;
  const PointNames names = compared_point_names(comparison);
  for (const result::PointComparison& point : comparison.points) {
    const auto add = [&](std::string_view word, const std::string& what) {
      if (!what.empty())
        verdict.reasons.push_back(
            fmt::format("{} in {}: {}", word, names.full(point.example), what));
    };
    add("REGRESSION", what_regressed(point));
    add(point.failed_in_run ? "FAILED" : "NOT MEASURED", point.failure);
  }
  if (comparison.figure_count() == 0)
    verdict.reasons.emplace_back("NOTHING COMPARED: no point was measured in both OLD and NEW");
  const Conclusion conclusion = comparison.conclusion();
  if (conclusion == Conclusion::pass) {
    verdict = {Outcome::pass, {"no regression was shown"}};
  } else if (conclusion == Conclusion::inconclusive) {
    verdict = {is_open(comparison, is_strict) ? Outcome::undecided : Outcome::pass,
               {fmt::format("INCONCLUSIVE: a regression is not ruled out in {} of {}",
                            format_count(comparison.count(result::Change::inconclusive)),
                            format_count(comparison.figure_count(), "figure"))}};
  } else if (conclusion == Conclusion::not_measured && is_strict) {
    verdict.outcome = Outcome::undecided;
  }
  return verdict;
}

int exit_code_of(Outcome outcome, const Interrupt& interrupt) {
  switch (outcome) {
    case Outcome::pass: return 0;
    case Outcome::undecided: return 125;  // which `git bisect run` reads as "skip"
    case Outcome::unsupported: return 3;
    case Outcome::interrupted: return 128 + (interrupt.is_raised() ? interrupt.signal() : SIGINT);
    case Outcome::fail: break;
  }
  return 1;
}

int exit_code_of(const result::Document& document, const Interrupt& interrupt) {
  const Outcome outcome = document.verdict.value_or(result::Verdict()).outcome;
  const bool was_misused = std::ranges::any_of(document.results, [](const Result& result) {
    return std::ranges::count(result.errors, FaultKind::usage, &Fault::kind) > 0;
  });
  return outcome == Outcome::fail && was_misused ? kExitUsage : exit_code_of(outcome, interrupt);
}

int exit_code_of(const Fault& fault, const Interrupt& interrupt) {
  switch (fault.kind) {
    case FaultKind::usage: return kExitUsage;
    case FaultKind::unsupported: return exit_code_of(Outcome::unsupported, interrupt);
    case FaultKind::interrupted: return exit_code_of(Outcome::interrupted, interrupt);
    default: return exit_code_of(Outcome::fail, interrupt);
  }
}

}  // namespace rdmascope::judge
