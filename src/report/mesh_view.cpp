#include <fmt/format.h>

#include <algorithm>
#include <map>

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
  if (const size_t rails = result.details.value("rails", Json::array()).size(); rails > 1)
    text += " on " + format_count(rails, "rail");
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
    return fmt::format("No verdict: {} looked slow, with too little evidence to name anybody.\n",
                       format_count(undecided, "flow"));
  }
  if (result.status == Status::interrupted) return "No verdict: the mesh was interrupted.\n";
  if (result.status != Status::ok)
    return "Verdict: the mesh failed, and no single host or link explains it.\n";
  const MeshMatrix matrix(result.details);
  const auto has_contrast = [](const MeshMatrix::Rail& rail) { return rail.endpoints.size() > 2; };
  if (matrix.cells.empty() ||
      (matrix.rails.size() < 2 && !std::ranges::any_of(matrix.rails, has_contrast)))
    return "Verdict: every flow worked. There is too little to compare their speeds.\n";
  const bool is_screen = parameter_text(result, "pattern") == "screen";
  std::string text = is_screen ? "Verdict: every flow worked. No host or port stands out.\n"
                               : "Verdict: every flow worked. No host or link stands out.\n";
  if (const uint64_t cleared = result.count(mesh::kClearedFlows); cleared > 0) {
    text += format_count(cleared, "flow") +
            (is_screen ? " looked slow between ports that did well with others; only --pattern "
                         "pairs judges links.\n"
                       : " looked slow at first, as shown, and did well when run again.\n");
  }
  if (is_held_to_a_rate(result, matrix))
    text += "Under --rate, only a flow that falls far behind it would.\n";
  return text;
}

std::string mesh_verdict(const Result& result, const Style& style) {
  const Json culprits = result.details.value("culprits", Json::array());
  if (culprits.empty()) return verdict_without_culprits(result);
  const char* outcome = result.status == Status::ok
                            ? "every flow worked, but not all are as fast as they should be"
                        : result.status == Status::interrupted ? "the mesh was interrupted"
                                                               : "the mesh failed";
  std::string text =
      fmt::format("Verdict: {}. {}:\n", outcome, format_count(culprits.size(), "culprit"));
  for (size_t index = 0; index < std::min(culprits.size(), kCulpritsShown); ++index)
    text += "  " + style.bold(wrap(printable(culprits[index].value("text", "")), 4)) + '\n';
  if (culprits.size() > kCulpritsShown)
    text += fmt::format("  and {} more, in --json\n", culprits.size() - kCulpritsShown);
  return text;
}

}  // namespace

std::string render_mesh(Results results, const Style& style) {
  const std::vector<std::string> varying = varying_parameters(results);
  std::string text;
  for (const Result& result : results) {
    if (!text.empty()) text += '\n';
    text += style.bold(mesh_heading(result, varying)) + '\n' + mesh_totals(result) +
            mesh_steps(result, style) + render_matrix(result, style);
  }
  return text;
}

std::string render_mesh_verdicts(Results results, const Style& style) {
  std::vector<Result> meshes;
  std::vector<std::string> verdicts;
  for (const Result& result : results) {
    if (result.benchmark != mesh::kResultName) continue;
    meshes.push_back({.parameters = result.parameters, .repetition = result.repetition});
    verdicts.push_back(mesh_verdict(result, style));
  }
  std::map<std::string, size_t> counts;
  for (const std::string& verdict : verdicts) ++counts[verdict];
  const bool all_agree = counts.size() == 1;
  const std::vector<std::string> varying = varying_parameters(meshes);
  std::string text;
  for (size_t index = 0; index < meshes.size(); ++index) {
    const size_t count = std::exchange(counts[verdicts[index]], 0);
    if (count == 0) continue;
    const std::string more = count > 1 ? ", and " + format_count(count - 1, "other point") : "";
    text += '\n' + (all_agree ? "" : mesh_heading(meshes[index], varying) + more + '\n') +
            verdicts[index];
  }
  return text;
}

}  // namespace rdmascope::report
