#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "report/formats.h"
#include "report/views.h"
#include "result/document.h"

namespace rdmascope::report {
namespace {

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_number() || value.is_boolean()) return value.dump();
  std::string text = printable_lines(value.is_string() ? value.get<std::string>() : value.dump());
  // A spreadsheet runs a cell that starts with one of these.
  const size_t first = text.find_first_not_of(" \n");
  if (first != 0 ? !text.empty() : text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted += letter == '"' ? "\"\"" : std::string(1, letter);
  return quoted + '"';
}

Json cells_of_point(const Result& result) {
  Json cells{{"benchmark", result.benchmark}, {"repetition", result.repetition}};
  for (const auto& [key, value] : result.parameters.items()) cells["parameters." + key] = value;
  return cells;
}

std::vector<Json> csv_rows(const Result& result) {
  Json shared = cells_of_point(result);
  shared["status"] = name_of(result.status);
  shared["elapsed_ns"] = result.elapsed_ns;
  for (const auto& [key, value] : result.metrics.items()) shared["metrics." + key] = value;
  std::vector<Json> rows(std::max<size_t>(result.steps.size(), 1), shared);
  for (size_t index = 0; index < result.steps.size(); ++index) {
    result::StepEntry step(result.steps[index]);
    step.histogram.clear();
    rows[index]["step"] = std::exchange(step.name, "");
    rows[index].update(encode(step));
  }
  return rows;
}

constexpr std::array kFlowColumns{"flow.client", "flow.server", "flow.rail", "flow.figure",
                                  "flow.value"};

/// A row for each flow of a mesh. There may be millions, so what they share is made once.
std::string flow_lines(const Result& result, const std::vector<std::string>& columns,
                       const std::string& ending) {
  const result::Details& details = result.details;
  if (!details.matrix) return "";
  Json row = cells_of_point(result);
  row["step"] = "flow";
  const auto start_of_line = [&](Status status) {
    row["status"] = name_of(status);
    std::string line;
    for (const std::string& column : columns) line += csv_cell(row.value(column, Json())) + ',';
    return line;
  };
  const std::string worked = start_of_line(Status::ok);
  const std::string failed = start_of_line(Status::failed);
  std::string text;
  for (const auto& [from, to, value] : details.matrix->cells) {
    if (std::max(from, to) >= details.endpoints.size()) continue;
    const size_t rail = details.endpoints[from].rail.value_or(UINT32_MAX);
    text +=
        fmt::format("{}{},{},{},{},{},{}\n", value ? worked : failed,
                    csv_cell(details.endpoints[from].name), csv_cell(details.endpoints[to].name),
                    csv_cell(rail < details.rails.size() ? details.rails[rail].name : ""),
                    csv_cell(details.matrix->figure), value ? csv_cell(*value) : "", ending);
  }
  return text;
}

constexpr std::array kHostColumns{"host", "kernel", "server_host", "server_kernel"};

// The server's are filled only if there was one; `parameters.peer` tells several apart.
std::string host_cells(const std::vector<host::Facts>& hosts) {
  const auto cells = [](const host::Facts& host) {
    return csv_cell(host.name) + ',' + csv_cell(host.kernel);
  };
  std::set<std::string> servers;
  for (const host::Facts& host : hosts) {
    if (host.role == name_of(Side::server)) servers.insert(cells(host));
  }
  return (hosts.empty() ? "," : cells(hosts.front())) + ',' +
         (servers.size() == 1 ? *servers.begin() : ",");
}

}  // namespace

std::string render_csv(std::span<const NamedRun> runs) {
  std::vector<std::string> columns{"benchmark", "repetition", "status",    "elapsed_ns", "step",
                                   "side",      "count",      "failed",    "span_ns",    "sum_ns",
                                   "min_ns",    "mean_ns",    "stddev_ns", "p50_ns",     "p90_ns",
                                   "p99_ns",    "p999_ns",    "max_ns"};
  std::set<std::string> known(columns.begin(), columns.end());
  std::vector<std::vector<Json>> rows(runs.size());
  std::vector<std::vector<Result>> meshes(runs.size());
  bool has_flows = false;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (Result& result : result::with_ports(runs[run].document.results)) {
      if (runs.size() > 1) result.parameters["run"] = runs[run].name;
      std::ranges::move(csv_rows(result), std::back_inserter(rows[run]));
      if (!result.details.matrix) continue;
      meshes[run].push_back(std::move(result));
      has_flows = true;
    }
    for (const Json& row : rows[run]) {
      for (const auto& cell : row.items()) {
        if (known.insert(cell.key()).second) columns.push_back(cell.key());
      }
    }
  }
  std::string text;
  for (const std::string& column : columns) text += csv_cell(column) + ',';
  if (has_flows) text += fmt::format("{},", fmt::join(kFlowColumns, ","));
  text += fmt::format("{}\n", fmt::join(kHostColumns, ","));
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::string hosts = host_cells(runs[run].document.hosts);
    for (const Json& row : rows[run]) {
      for (const std::string& column : columns) text += csv_cell(row.value(column, Json())) + ',';
      text += std::string(has_flows ? kFlowColumns.size() : 0, ',') + hosts + '\n';
    }
    // The document's first host is no end of these rows.
    for (const Result& result : meshes[run]) text += flow_lines(result, columns, ",,,");
  }
  return text;
}

}  // namespace rdmascope::report
