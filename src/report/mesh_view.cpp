#include "benchmarks/connect/connect.h"
#include "catalog/schemas.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

constexpr size_t kWidestMatrix = 10;
constexpr size_t kMostRailsShown = 8;
constexpr size_t kMeshRowsShown = 10;

std::string caption_of(const std::string& figure) {
  for (const result::Declaration* declared : all_declarations()) {
    if (declared->mesh && declared->matrix_figure() == figure)
      return std::string(declared->mesh->caption);
  }
  return figure;
}

/// A matrix as a table, in one unit.
class MatrixTable : MeshMatrix {
 public:
  explicit MatrixTable(const Result& result) : MeshMatrix(result) {
    for (const auto& [from, to, value] : cells) values_[{from, to}] = value;
  }

  Blocks view() const {
    if (values_.empty()) return {};
    const auto is_small = [](const Rail& rail) { return rail.endpoints.size() <= kWidestMatrix; };
    if (rails.size() > kMostRailsShown || !std::ranges::all_of(rails, is_small))
      return Line() + worst_endpoints();
    Blocks blocks;
    for (const Rail& rail : rails) blocks += Line() + by_pair(rail);
    return blocks;
  }

 private:
  Blocks by_pair(const Rail& rail) const {
    Row headings{fmt::format("{} \\ {}", from_role, to_role)};
    for (const size_t to : rail.endpoints) headings.push_back(fmt::format("[{}]", to));
    TextTable table(headings);
    for (const size_t from : rail.endpoints) {
      Row row{fmt::format("[{}] {}", from, names[from])};
      for (const size_t to : rail.endpoints) {
        const auto cell = values_.find({from, to});
        row.push_back(cell == values_.end() ? "-" : text_of(cell->second));
      }
      table.add(row);
    }
    return Line{title_of(rail)} + table;
  }

  Blocks worst_endpoints() const {
    struct Flows {
      size_t endpoint = 0;
      size_t failed = 0;
      std::vector<double> figures;  // the worst first
      std::array<std::vector<double>, 2> by_role;
      double least_merit = std::numeric_limits<double>::max();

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
        if (value > 0.0) all[endpoint].by_role[endpoint == pair.first ? 0 : 1].push_back(*value);
        if (!value) ++all[endpoint].failed;
      }
    }
    std::erase_if(all,
                  [](const Flows& flows) { return flows.figures.empty() && flows.failed == 0; });
    const auto merit = [&](double value) { return higher_is_better ? value : -value; };
    // Not by the median: where half of the hosts are slow, a sound one's median is slow too.
    for (Flows& flows : all) {
      std::ranges::sort(flows.figures, {}, merit);
      for (const std::vector<double>& figures : flows.by_role) {
        if (figures.empty()) continue;
        flows.least_merit = std::min(flows.least_merit, merit(stats::geometric_mean(figures)));
      }
    }
    std::ranges::stable_sort(all, {}, [](const Flows& flows) {
      return std::pair(SIZE_MAX - flows.failed, flows.least_merit);
    });
    all.resize(std::min(all.size(), kMeshRowsShown));

    const auto mean_of = [&](const std::vector<double>& figures) {
      return figures.empty() ? "-" : text_of(stats::geometric_mean(figures));
    };
    TextTable table({"endpoint", "flows", "failed", "worst", "median", "best",
                     fmt::format("as {}", from_role), fmt::format("as {}", to_role)});
    for (const Flows& flows : all) {
      table.add({names[flows.endpoint], format_count(flows.figures.size() + flows.failed),
                 format_count(flows.failed), text_of(flows.at(0)), text_of(flows.at(1)),
                 text_of(flows.at(2)), mean_of(flows.by_role[0]), mean_of(flows.by_role[1])});
    }
    return Line{caption + " of the worst endpoints; --json has every pair"} + table;
  }

  std::map<std::pair<size_t, size_t>, std::optional<double>> values_;
};

std::vector<MeshMatrix::Rail> rails_in(const result::Details& details) {
  std::vector<MeshMatrix::Rail> rails(details.rails.empty() ? 1 : 0);
  for (const result::MeshRail& rail : details.rails) rails.push_back({rail.name});
  std::map<std::string, size_t> first_of_host;
  for (size_t index = 0; const result::MeshEndpoint& endpoint : details.endpoints) {
    first_of_host.emplace(endpoint.host, index);
    const size_t rail = details.rails.empty() ? 0 : endpoint.rail.value_or(UINT32_MAX);
    if (rail < rails.size()) rails[rail].endpoints.push_back(index);
    ++index;
  }
  std::erase_if(rails, [](const MeshMatrix::Rail& rail) { return rail.endpoints.empty(); });
  for (MeshMatrix::Rail& rail : rails) {
    std::ranges::stable_sort(
        rail.endpoints, {}, [&](size_t one) { return first_of_host[details.endpoints[one].host]; });
  }
  return rails;
}

std::string mesh_heading(const Result& result, const std::vector<std::string>& varying) {
  std::string text = fmt::format("mesh of {}, {}", parameter_text(result, "benchmark"),
                                 parameter_text(result, "pattern"));
  for (const std::string& key : varying) text += ", " + key + " " + parameter_text(result, key);
  if (result.repetition > 0) text += fmt::format(", repetition {}", result.repetition + 1);
  return text;
}

std::string mesh_totals(const Result& result) {
  std::string text =
      fmt::format("{}, {} in {}", format_count(result.count(result::kEndpoints), "endpoint"),
                  format_count(result.count(result::kFlows), "flow"),
                  format_count(result.count(result::kRounds), "round"));
  if (const size_t rails = result.details.rails.size(); rails > 1)
    text += " on " + format_count(rails, "rail");
  const uint64_t failed = result.count(result::kFailedFlows);
  const uint64_t skipped = result.count(result::kSkippedFlows);
  if (failed > 0) text += ", " + format_count(failed) + " failed";
  if (skipped > 0) text += ", " + format_count(skipped) + " not run";
  const result::MatrixCell cell = schema_of(result).measured->mesh.value_or(result::MatrixCell());
  if (const double rate = cell.metric != nullptr ? result.number(*cell.metric) : 0; rate > 0) {
    text += cell.metric->unit == Unit::per_second
                ? fmt::format("; {} {} in all", format_number(rate), cell.caption)
                : fmt::format("; {} in all", figure_text(cell.metric->unit, rate));
  }
  return text;
}

Blocks leaves_view(const Result& result) {
  std::vector<result::MeshLeaf> leaves = result.details.leaves;
  for (const result::MeshEndpoint& endpoint : result.details.endpoints) {
    if (endpoint.leaf.value_or(UINT32_MAX) < leaves.size())
      leaves[*endpoint.leaf].names.push_back("of " + endpoint.name);
  }
  std::erase_if(leaves,
                [](const auto& leaf) { return !leaf.oversubscription || leaf.names.empty(); });
  if (leaves.empty()) return {};
  std::ranges::stable_sort(leaves, std::greater(), &result::MeshLeaf::oversubscription);
  const bool shows_all = leaves.size() <= kMeshRowsShown;
  TextTable table(
      {shows_all ? "leaf" : "the weakest leaves", "ports", "sends", "receives", "oversubscribed"});
  for (const result::MeshLeaf& leaf :
       std::span(leaves).first(std::min(leaves.size(), kMeshRowsShown))) {
    table.add({leaf.names[0], format_count(leaf.ports),
               figure_text(Unit::bytes_per_second, leaf.out_bytes_per_second.value_or(0)),
               figure_text(Unit::bytes_per_second, leaf.in_bytes_per_second.value_or(0)),
               fmt::format("{:.1f}:1", leaf.oversubscription.value_or(0))});
  }
  return Line() + table;
}

Blocks merged_steps_view(const Result& result) {
  if (result.steps.empty()) return {};
  Blocks blocks = Line() + steps_table(result, "all flows");
  if (std::ranges::any_of(result.steps, &Step::is_queued))
    blocks += Line{
        "* A connection's times include its wait behind the others; --window 1 gives its own."};
  return blocks;
}

}  // namespace

MeshMatrix::MeshMatrix(const Result& result) {
  const std::optional<result::Matrix>& matrix = result.details.matrix;
  if (!matrix) return;
  for (const result::MeshEndpoint& endpoint : result.details.endpoints) {
    names.push_back(endpoint.name);
    hosts.push_back(endpoint.host);
  }
  rails = rails_in(result.details);
  unit = unit_of(matrix->figure);
  higher_is_better = matrix->higher_is_better;
  caption = caption_of(matrix->figure);
  const result::Direction direction = decode<result::MeshShape>(result.parameters).direction();
  double largest = 0;
  for (auto [from, to, value] : matrix->cells) {
    if (std::max(from, to) >= names.size()) continue;
    if (direction == result::Direction::to_client) std::swap(from, to);
    cells.push_back({from, to, value});
    largest = std::max(largest, value.value_or(0));
  }
  if (unit == Unit::bytes_per_second) {
    caption = largest >= 125e6 ? "Gb/s" : "Mb/s";
    scale = largest >= 125e6 ? 8e-9 : 8e-6;
  } else if (unit == Unit::nanoseconds) {
    caption += largest >= 1e7 ? " in ms" : " in µs";
    scale = largest >= 1e7 ? 1e-6 : 1e-3;
  }
  if (direction == result::Direction::both_ways) return;
  from_role = "sender";
  to_role = "receiver";
}

std::string MeshMatrix::text_of(const std::optional<double>& value) const {
  return value ? format_number(*value * scale) : "failed";
}

std::string MeshMatrix::title_of(const Rail& rail) const {
  return caption + ", by pair" + (rails.size() > 1 ? ", on the rail " + rail.name : "");
}

Blocks culprit_checks_view(Results results) {
  Blocks blocks;
  std::set<std::vector<std::string>> seen;
  for (const Result& result : results) {
    for (const result::Finding& culprit : result.details.culprits) {
      // The others' is the command that has just run.
      if (culprit.hosts_to_check.empty() || seen.size() == kMeshRowsShown ||
          !seen.insert(culprit.names).second)
        continue;
      blocks += Line{fmt::format(
                    "to see the {} {} {} again:", name_of(culprit.problem), name_of(culprit.kind),
                    culprit.names.empty() ? "between switches" : list_names(culprit.names, 2))} +
                Line{"  " + culprit.check};
    }
  }
  return blocks;
}

Blocks mesh_view(Results results) {
  const std::vector<std::string> varying = varying_parameters(results);
  Blocks blocks;
  for (const Result& result : results) {
    if (!blocks.empty()) blocks += Line();
    blocks += title(mesh_heading(result, varying)) + Line{mesh_totals(result)} +
              merged_steps_view(result) + MatrixTable(result).view() + leaves_view(result);
    if (!result.details.checks.empty()) blocks += Line() + doctor_view({&result, 1});
  }
  return blocks;
}

}  // namespace rdmascope::report
