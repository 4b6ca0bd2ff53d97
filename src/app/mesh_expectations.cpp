#include "app/mesh_expectations.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "mesh/metrics.h"
#include "report/plan_view.h"
#include "run/exit_code.h"

namespace rdmascope::app {
namespace {

using report::PlanOutcome;

PlanOutcome outcome_of_tally(const Json& tally, const result::Result& result) {
  if (!tally.at("unmet").empty() || tally.at("without_figure") != 0) return PlanOutcome::fail;
  return result.status == result::Status::ok ? PlanOutcome::pass : PlanOutcome::not_run;
}

}  // namespace

Json check_of_tally(const Json& tally, const result::Result& result, const std::string& point) {
  Json check{{"run", mesh::kResultName},
             {"check", tally.at("expect")},
             {"outcome", name_of(outcome_of_tally(tally, result))},
             {"at", point}};
  const std::string flows = format_count(tally.at("flows"), "flow");
  if (tally.contains("worst")) {
    const Json& worst = tally["worst"];
    const auto name_at = [&](size_t end) -> std::string {
      return result.details.at("endpoints").at(worst.at(end).get<size_t>()).at("name");
    };
    const size_t unmet = tally.at("unmet").size();
    check["metric"] = tally.at("figure");
    check["worst"] = worst.at(2);
    check["at"] = report::join_names(
        {point, fmt::format("client {}, server {}", name_at(0), name_at(1)),
         unmet == 0 ? "" : fmt::format("unmet in {} of {}", format_count(unmet), flows)});
  }
  if (const uint64_t unknown = tally.at("without_figure"); unknown > 0) {
    check["reason"] = fmt::format("{} of {} gave no {}: these options give none",
                                  format_count(unknown), flows, tally.value("figure", ""));
  }
  return check;
}

mesh::FlowBound flow_bound_of(const plan::Expectation& expected) {
  return {
      expected.text(), expected.figure(),
      [expected](double value) { return !expected.is_senseless() && expected.is_met_by(value); },
      [expected](double one, double other) { return expected.worse_of(one, other); }};
}

std::vector<mesh::FlowBound> read_flow_bounds(const std::string& lines,
                                              const Benchmark& benchmark) {
  std::vector<mesh::FlowBound> bounds;
  if (lines.empty()) return bounds;
  for (const std::string& text : split(lines, '\n')) {
    const plan::Expectation expected(text, benchmark);
    if (!expected.doubt().empty())
      throw usage_error("--expect needs a unit in '" + text + "'", expected.doubt());
    bounds.push_back(flow_bound_of(expected));
  }
  return bounds;
}

int check_flow_bounds(result::Document& document, int exit_code, const Interrupt& interrupt) {
  const report::PointNames names(document.results);
  Json checks = Json::array();
  for (const result::Result& result : document.results) {
    for (const Json& tally : result.details.value("expectations", Json::array())) {
      checks.push_back(check_of_tally(tally, result, names.parameters(result)));
      if (exit_code == 0 && outcome_of_tally(tally, result) != PlanOutcome::pass)
        exit_code = kExitFailed;
    }
  }
  if (checks.empty()) return exit_code;
  PlanOutcome verdict = exit_code == 0 ? PlanOutcome::pass : PlanOutcome::fail;
  if (exit_code == kExitUnsupported) verdict = PlanOutcome::unsupported;
  if (interrupt.is_raised()) verdict = PlanOutcome::interrupted;
  document.tool["plan"] = {{"name", "--expect"}, {"verdict", name_of(verdict)}, {"checks", checks}};
  return exit_code;
}

}  // namespace rdmascope::app
