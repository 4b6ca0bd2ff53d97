#include "report/mesh_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::report {
namespace {

constexpr size_t kWidestMatrix = 10;
constexpr size_t kMeshRowsShown = 10;

/// A result's matrix, in one unit.
class MeshMatrix {
 public:
  explicit MeshMatrix(const Json& details) {
    for (const Json& endpoint : details.value("endpoints", Json::array())) {
      names_.push_back(printable(endpoint.value("name", "")));
    }
    if (!details.contains("matrix")) return;
    const Json& matrix = details["matrix"];
    higher_is_better_ = matrix.value("higher_is_better", false);
    double largest = 0;
    for (const Json& cell : matrix.at("cells")) {
      const std::pair<size_t, size_t> pair(cell.at(0), cell.at(1));
      if (std::max(pair.first, pair.second) >= names_.size()) continue;
      cells_[pair] = cell.at(2).is_null() ? std::nullopt : std::optional(cell.at(2).get<double>());
      largest = std::max(largest, cells_[pair].value_or(0));
    }
    choose_unit(matrix.value("figure", ""), largest);
  }

  std::string render(const Style& style) const {
    if (cells_.empty()) return "";
    return '\n' + (names_.size() <= kWidestMatrix ? by_pair(style) : worst_endpoints(style));
  }

 private:
  void choose_unit(const std::string& figure, double largest) {
    if (figure == "bytes_per_second") {
      caption_ = largest >= 125e6 ? "Gb/s" : "Mb/s";
      scale_ = largest >= 125e6 ? 8e-9 : 8e-6;
    } else if (figure.ends_with("_ns")) {
      caption_ = fmt::format("{} in {}", figure == "elapsed_ns" ? "time" : "p50 round trip",
                             largest >= 1e7 ? "ms" : "µs");
      scale_ = largest >= 1e7 ? 1e-6 : 1e-3;
    } else {
      caption_ = figure == "connections_per_second" ? "connections/s" : printable(figure);
    }
  }

  std::string by_pair(const Style& style) const {
    TextTable::Row headings{"client \\ server"};
    for (size_t to = 0; to < names_.size(); ++to) headings.push_back(fmt::format("[{}]", to));
    TextTable table(headings);
    for (size_t from = 0; from < names_.size(); ++from) {
      TextTable::Row row{fmt::format("[{}] {}", from, names_[from])};
      for (size_t to = 0; to < names_.size(); ++to) {
        const auto cell = cells_.find({from, to});
        row.push_back(cell == cells_.end() ? "-" : text_of(cell->second));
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
    std::vector<Flows> all(names_.size());
    for (const auto& [pair, figure] : cells_) {
      for (const size_t endpoint : {pair.first, pair.second}) {
        all[endpoint].endpoint = endpoint;
        if (figure) all[endpoint].figures.push_back(*figure);
        if (!figure) ++all[endpoint].failed;
      }
    }
    std::erase_if(all,
                  [](const Flows& flows) { return flows.figures.empty() && flows.failed == 0; });
    const auto merit = [&](double figure) { return higher_is_better_ ? figure : -figure; };
    for (Flows& flows : all) std::ranges::sort(flows.figures, {}, merit);
    std::ranges::stable_sort(all, {}, [&](const Flows& flows) {
      return std::pair(SIZE_MAX - flows.failed, merit(flows.at(1).value_or(0)));
    });
    all.resize(std::min(all.size(), kMeshRowsShown));

    TextTable table({"endpoint", "flows", "failed", "worst", "median", "best"});
    for (const Flows& flows : all) {
      table.add({names_[flows.endpoint], format_count(flows.figures.size() + flows.failed),
                 format_count(flows.failed), text_of(flows.at(0)), text_of(flows.at(1)),
                 text_of(flows.at(2))});
    }
    return caption_ + " of the worst endpoints; --json has every pair\n" + table.render(style);
  }

  std::string text_of(const std::optional<double>& figure) const {
    return figure ? format_number(*figure * scale_) : "failed";
  }

  std::vector<std::string> names_;
  std::map<std::pair<size_t, size_t>, std::optional<double>> cells_;
  bool higher_is_better_ = false;
  std::string caption_;
  double scale_ = 1;
};

std::string mesh_heading(const result::Result& result, const std::vector<std::string>& varying) {
  std::string text = fmt::format("mesh of {}, {}", parameter_text(result, "benchmark"),
                                 parameter_text(result, "pattern"));
  for (const std::string& key : varying) text += ", " + key + " " + parameter_text(result, key);
  if (result.repetition > 0) text += fmt::format(", repetition {}", result.repetition + 1);
  return printable(text);
}

std::string mesh_totals(const result::Result& result) {
  const auto count = [&](const char* name) { return result.metrics.value(name, uint64_t{0}); };
  std::string text =
      fmt::format("{}, {} in {}", format_count(count("endpoints"), "endpoint"),
                  format_count(count("flows"), "flow"), format_count(count("rounds"), "round"));
  if (count("failed_flows") > 0) text += ", " + format_count(count("failed_flows")) + " failed";
  if (count("skipped_flows") > 0) text += ", " + format_count(count("skipped_flows")) + " not run";
  if (const double rate = result.metrics.value("connections_per_second", 0.0); rate > 0) {
    text += fmt::format("; {} connections/s in all", format_number(rate));
  }
  if (const double rate = result.metrics.value("bytes_per_second", 0.0); rate > 0) {
    text += fmt::format("; {} Gb/s in all", format_number(rate * 8e-9));
  }
  return text + '\n';
}

std::string mesh_steps(const result::Result& result, const Style& style) {
  if (result.steps.empty()) return "";
  TextTable table(TextTable::Row{"all flows", "side"} + distribution_headings(), 2);
  for (const result::Step& step : result.steps) {
    table.add(TextTable::Row{step.name, step.side} + distribution_cells(step.samples));
  }
  std::string text = '\n' + table.render(style);
  if (result.find_step("full_connect") != nullptr && parameter_text(result, "window") != "1") {
    text += "A connection's times include its wait behind the others; --window 1 gives its own.\n";
  }
  return text;
}

std::string mesh_verdict(const result::Result& result, const Style& style) {
  const Json culprits = result.details.value("culprits", Json::array());
  if (culprits.empty()) {
    const bool can_judge =
        result.status == result::Status::ok && result.metrics.value("endpoints", 0) > 2;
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

std::string render_mesh(Results results, const Style& style) {
  const std::vector<std::string> varying = varying_parameters(results);
  std::string text;
  for (const result::Result& result : results) {
    if (!text.empty()) text += '\n';
    text += style.bold(mesh_heading(result, varying)) + '\n' + mesh_totals(result) +
            mesh_steps(result, style) + MeshMatrix(result.details).render(style) +
            mesh_verdict(result, style);
  }
  return text;
}

}  // namespace rdmascope::report
