#include <array>

#include "result/comparison.h"
#include "result/format.h"

namespace rdmascope::result {
namespace {

Json figure_to_json(const FigureComparison& entry) {
  const auto& test = entry.test;
  return {{"metric", entry.figure.key()},
          {"old", entry.old_value},
          {"new", entry.new_value},
          {"ratio", entry.ratio},
          {"interval", test ? Json::array({test->low, test->high}) : Json()},
          {"p_value", test ? Json(entry.corrected_p_value) : Json()},
          {"uncorrected_p_value", test ? Json(test->p_value) : Json()},
          {"verdict", name_of(entry.verdict)},
          {"old_values", entry.old_values},
          {"new_values", entry.new_values}};
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return std::array{"better", "worse", "same", "inconclusive"}.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Conclusion conclusion) {
  return std::array{"regression", "failed", "not measured", "inconclusive", "pass"}.at(
      static_cast<size_t>(conclusion));
}

Json to_json(const Comparison& comparison) {
  Json file{{"format", kFormat},
            {"passed", comparison.passes()},
            {"conclusion", name_of(comparison.conclusion())},
            {"threshold", comparison.threshold},
            {"comparisons", Json::array()},
            {"failures", Json::array()},
            {"notes", Json::array()},
            {"host_differences", Json::array()}};
  for (const PointComparison& point : comparison.points) {
    const auto append = [&](const char* list, const Json& entry) {
      file[list].push_back(
          {{"benchmark", point.example.benchmark}, {"parameters", point.example.parameters}});
      file[list].back().update(entry);
    };
    for (const FigureComparison& entry : point.figures)
      append("comparisons", figure_to_json(entry));
    if (!point.failure.empty()) append("failures", {{"text", point.failure}});
    for (const std::string& note : point.notes) append("notes", {{"text", note}});
  }
  for (const Difference& difference : comparison.host_differences) {
    file["host_differences"].push_back(
        {{"key", difference.key}, {"old", difference.old_value}, {"new", difference.new_value}});
  }
  return file;
}

}  // namespace rdmascope::result
