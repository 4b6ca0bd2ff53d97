#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "report/formats.h"
#include "result/format.h"
#include "result/ports.h"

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

constexpr std::array kHostColumns{"host", "kernel", "server_host", "server_kernel"};

// A result does not say which server it had, so those cells are filled only if there was one.
std::string host_cells(const Json& hosts) {
  const auto cells = [](const Json& host) {
    return csv_cell(host.value("name", Json())) + ',' + csv_cell(host.value("kernel", Json()));
  };
  std::set<std::string> servers;
  for (const Json& host : hosts) {
    if (host.value("role", Json()) == name_of(Side::server)) servers.insert(cells(host));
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
  for (size_t run = 0; run < runs.size(); ++run) {
    for (Result& result : result::with_ports(runs[run].document.results)) {
      if (runs.size() > 1) result.parameters["run"] = runs[run].name;
      std::ranges::move(csv_rows(result), std::back_inserter(rows[run]));
    }
    for (const Json& row : rows[run]) {
      for (const auto& cell : row.items()) {
        if (known.insert(cell.key()).second) columns.push_back(cell.key());
      }
    }
  }
  std::string text;
  for (const std::string& column : columns) text += csv_cell(column) + ',';
  text += fmt::format("{}\n", fmt::join(kHostColumns, ","));
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::string hosts = host_cells(runs[run].document.hosts);
    for (const Json& row : rows[run]) {
      for (const std::string& column : columns) text += csv_cell(row.value(column, Json())) + ',';
      text += hosts + '\n';
    }
  }
  return text;
}

}  // namespace rdmascope::report
