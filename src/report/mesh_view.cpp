#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/connect/metrics.h"
#include "mesh/metrics.h"
#include "report/mesh_matrix.h"
#include "report/schemas.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

constexpr size_t kCulpritsShown = 10;

std::string mesh_heading(const Result& result, const std::vector<std::string>& varying) {
  std::string text = fmt::format("mesh of {}, {}", parameter_text(result, "benchmark"),
                                 parameter_text(result, "pattern"));
  for (const std::string& key : varying) text += ", " + key + " " + parameter_text(result, key);
  if (result.repetition > 0) text += fmt::format(", repetition {}", result.repetition + 1);
  return printable(text);
}

std::string mesh_totals(const Result& result) {
  std::string text =
      fmt::format("{}, {} in {}", format_count(result.count(mesh::kEndpoints), "endpoint"),
                  format_count(result.count(mesh::kFlows), "flow"),
                  format_count(result.count(mesh::kRounds), "round"));
  const uint64_t failed = result.count(mesh::kFailedFlows);
  const uint64_t skipped = result.count(mesh::kSkippedFlows);
  if (failed > 0) text += ", " + format_count(failed) + " failed";
  if (skipped > 0) text += ", " + format_count(skipped) + " not run";
  const result::MatrixCell cell = schema_of(result).measured->mesh.value_or(result::MatrixCell());
  if (const double rate = cell.metric != nullptr ? result.number(*cell.metric) : 0; rate > 0) {
    text += cell.metric->unit == Unit::per_second
                ? fmt::format("; {} {} in all", format_number(rate), cell.caption)
                : fmt::format("; {} in all", figure_text(cell.metric->unit, rate));
  }
  return text + '\n';
}

std::string mesh_steps(const Result& result, const Style& style) {
  if (result.steps.empty()) return "";
  std::string text = '\n' + render_steps(result, "all flows", style);
  if (result.find_step(benchmarks::connect::kFullConnect.name) != nullptr &&
      parameter_text(result, "window") != "1") {
    text += "A connection's times include its wait behind the others; --window 1 gives its own.\n";
  }
  return text;
}

// A flow that keeps its --rate has the same figure however much more it could do.
bool is_held_to_a_rate(const Result& result, const MeshMatrix& matrix) {
  return matrix.higher_is_better && result.parameters.contains("rate") &&
         parameter_text(result, "rate") != "max";
}

std::string verdict_without_culprits(const Result& result) {
  if (const uint64_t undecided = result.count(mesh::kUndecidedFlows); undecided > 0) {
    return fmt::format("\nNo verdict: {} looked slow, with too little evidence to name anybody.\n",
                       format_count(undecided, "flow"));
  }
  const MeshMatrix matrix(result.details);
  if (result.status != Status::ok || result.count(mesh::kEndpoints) <= 2 || matrix.cells.empty())
    return "";
  std::string text = "\nNo host or link stands out.\n";
  if (const uint64_t cleared = result.count(mesh::kClearedFlows); cleared > 0) {
    text += fmt::format("{} looked slow at first, as shown, and did well when run again.\n",
                        format_count(cleared, "flow"));
  }
  if (is_held_to_a_rate(result, matrix))
    text += "Under --rate, only a flow that falls far behind it would.\n";
  return text;
}

std::string mesh_verdict(const Result& result, const Style& style) {
  const Json culprits = result.details.value("culprits", Json::array());
  if (culprits.empty()) return verdict_without_culprits(result);
  std::string text = "\n";
  for (size_t index = 0; index < std::min(culprits.size(), kCulpritsShown); ++index) {
    text += style.bold(wrap(printable(culprits[index].value("text", "")), 2)) + '\n';
  }
  if (culprits.size() > kCulpritsShown) {
    text += fmt::format("and {} more, in --json\n", culprits.size() - kCulpritsShown);
  }
  return text;
}

}  // namespace

std::string render_mesh(Results results, const Style& style) {
  const std::vector<std::string> varying = varying_parameters(results);
  std::string text;
  for (const Result& result : results) {
    if (!text.empty()) text += '\n';
    text += style.bold(mesh_heading(result, varying)) + '\n' + mesh_totals(result) +
            mesh_steps(result, style) + render_matrix(result, style) + mesh_verdict(result, style);
  }
  return text;
}

}  // namespace rdmascope::report
