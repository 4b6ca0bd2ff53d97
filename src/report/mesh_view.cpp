#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/connect/metrics.h"
#include "mesh/metrics.h"
#include "report/schemas.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

constexpr size_t kWidestMatrix = 10;
constexpr size_t kMeshRowsShown = 10;

std::string caption_of(const std::string& figure) {
  for (const result::Declaration* declared : all_declarations()) {
    if (declared->mesh && declared->matrix_figure() == figure)
      return std::string(declared->mesh->caption);
  }
  return printable(figure);
}

/// A matrix as a table, in one unit.
class MatrixTable : MeshMatrix {
 public:
  explicit MatrixTable(const Json& details) : MeshMatrix(details) {
    double largest = 0;
    for (const auto& [from, to, value] : cells) {
      values_[{from, to}] = value;
      largest = std::max(largest, value.value_or(0));
    }
    if (unit == Unit::bytes_per_second) {
      caption_ = largest >= 125e6 ? "Gb/s" : "Mb/s";
      scale_ = largest >= 125e6 ? 8e-9 : 8e-6;
    } else if (unit == Unit::nanoseconds) {
      caption_ += largest >= 1e7 ? " in ms" : " in µs";
      scale_ = largest >= 1e7 ? 1e-6 : 1e-3;
    }
  }

  std::string render(const Style& style) const {
    if (values_.empty()) return "";
    return '\n' + (names.size() <= kWidestMatrix ? by_pair(style) : worst_endpoints(style));
  }

 private:
  std::string by_pair(const Style& style) const {
    TextTable::Row headings{"client \\ server"};
    for (size_t to = 0; to < names.size(); ++to) headings.push_back(fmt::format("[{}]", to));
    TextTable table(headings);
    for (size_t from = 0; from < names.size(); ++from) {
      TextTable::Row row{fmt::format("[{}] {}", from, names[from])};
      for (size_t to = 0; to < names.size(); ++to) {
        const auto cell = values_.find({from, to});
        row.push_back(cell == values_.end() ? "-" : text_of(cell->second));
      }
      table.add(row);
    }
    return caption_ + ", by pair\n" + table.render(style);
  }

  std::string worst_endpoints(const Style& style) const {
    struct Flows {
      size_t endpoint = 0;
      size_t failed = 0;
      std::vector<double> figures;  // the worst first

      std::optional<double> at(size_t halves) const {
        if (figures.empty()) return {};
        return figures[(figures.size() - 1) * halves / 2];
      }
    };
    std::vector<Flows> all(names.size());
    for (const auto& [pair, value] : values_) {
      for (const size_t endpoint : {pair.first, pair.second}) {
        all[endpoint].endpoint = endpoint;
        if (value) all[endpoint].figures.push_back(*value);
        if (!value) ++all[endpoint].failed;
      }
    }
    std::erase_if(all,
                  [](const Flows& flows) { return flows.figures.empty() && flows.failed == 0; });
    const auto merit = [&](double value) { return higher_is_better ? value : -value; };
    for (Flows& flows : all) std::ranges::sort(flows.figures, {}, merit);
    std::ranges::stable_sort(all, {}, [&](const Flows& flows) {
      return std::pair(SIZE_MAX - flows.failed, merit(flows.at(1).value_or(0)));
    });
    all.resize(std::min(all.size(), kMeshRowsShown));

    TextTable table({"endpoint", "flows", "failed", "worst", "median", "best"});
    for (const Flows& flows : all) {
      table.add({names[flows.endpoint], format_count(flows.figures.size() + flows.failed),
                 format_count(flows.failed), text_of(flows.at(0)), text_of(flows.at(1)),
                 text_of(flows.at(2))});
    }
    return caption_ + " of the worst endpoints; --json has every pair\n" + table.render(style);
  }

  std::string text_of(const std::optional<double>& value) const {
    return value ? format_number(*value * scale_) : "failed";
  }

  std::map<std::pair<size_t, size_t>, std::optional<double>> values_;
  std::string caption_ = caption_of(figure);
  double scale_ = 1;
};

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

std::string mesh_verdict(const Result& result, const Style& style) {
  const Json culprits = result.details.value("culprits", Json::array());
  if (culprits.empty()) {
    const bool can_judge = result.status == Status::ok && result.count(mesh::kEndpoints) > 2;
    return can_judge ? "\nNo host or link stands out.\n" : "";
  }
  std::string text = "\n";
  for (size_t index = 0; index < std::min(culprits.size(), kMeshRowsShown); ++index) {
    text += style.bold(wrap(printable(culprits[index].value("text", "")), 2)) + '\n';
  }
  if (culprits.size() > kMeshRowsShown) {
    text += fmt::format("and {} more, in --json\n", culprits.size() - kMeshRowsShown);
  }
  return text;
}

}  // namespace

MeshMatrix::MeshMatrix(const Json& details) {
  if (!details.contains("matrix")) return;
  for (const Json& endpoint : details.value("endpoints", Json::array()))
    names.push_back(endpoint.value("name", ""));
  const Json& matrix = details["matrix"];
  figure = matrix.value("figure", "");
  unit = unit_of(figure);
  higher_is_better = matrix.value("higher_is_better", false);
  for (const Json& entry : matrix.at("cells")) {
    Cell cell{entry.at(0), entry.at(1)};
    if (std::max(cell.from, cell.to) >= names.size()) continue;
    if (!entry.at(2).is_null()) cell.value = entry.at(2).get<double>();
    cells.push_back(cell);
  }
}

std::string render_mesh(Results results, const Style& style) {
  const std::vector<std::string> varying = varying_parameters(results);
  std::string text;
  for (const Result& result : results) {
    if (!text.empty()) text += '\n';
    text += style.bold(mesh_heading(result, varying)) + '\n' + mesh_totals(result) +
            mesh_steps(result, style) + MatrixTable(result.details).render(style) +
            mesh_verdict(result, style);
  }
  return text;
}

}  // namespace rdmascope::report
