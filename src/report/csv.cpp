#include <algorithm>

#include "report/formats.h"
#include "result/format.h"

namespace rdmascope::report {
namespace {

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_number() || value.is_boolean()) return value.dump();
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  // A spreadsheet runs a cell that starts with one of these.
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first != 0 ? !text.empty() : text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted += letter == '"' ? "\"\"" : std::string(1, letter);
  return quoted + '"';
}

std::vector<Json> csv_rows(const Result& result) {
  Json shared{{"benchmark", result.benchmark},
              {"repetition", result.repetition},
              {"status", name_of(result.status)},
              {"elapsed_ns", result.elapsed_ns}};
  for (const auto& [key, value] : result.parameters.items()) shared["parameters." + key] = value;
  for (const auto& [key, value] : result.metrics.items()) shared["metrics." + key] = value;
  std::vector<Json> rows(std::max<size_t>(result.steps.size(), 1), shared);
  for (size_t index = 0; index < result.steps.size(); ++index) {
    Json step = result::to_json(result.steps[index]);
    rows[index]["step"] = step["name"];
    step.erase("name");
    step.erase("histogram");
    rows[index].update(step);
  }
  return rows;
}

}  // namespace

std::string render_csv(Results results) {
  std::vector<std::string> columns{"benchmark", "repetition", "status",    "elapsed_ns", "step",
                                   "side",      "count",      "failed",    "span_ns",    "sum_ns",
                                   "min_ns",    "mean_ns",    "stddev_ns", "p50_ns",     "p90_ns",
                                   "p99_ns",    "p999_ns",    "max_ns"};
  std::vector<Json> rows(1, Json::object());
  for (const Result& result : results)
    std::ranges::move(csv_rows(result), std::back_inserter(rows));
  for (const Json& row : rows) {
    for (const auto& cell : row.items()) result::add_once(columns, cell.key());
  }
  for (const std::string& column : columns) rows.front()[column] = column;
  std::string text;
  for (const Json& row : rows) {
    for (const std::string& column : columns) text += csv_cell(row.value(column, Json())) + ',';
    text.back() = '\n';
  }
  return text;
}

}  // namespace rdmascope::report
