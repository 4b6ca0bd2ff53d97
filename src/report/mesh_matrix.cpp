#include "report/mesh_matrix.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "mesh/direction.h"
#include "report/schemas.h"
#include "stats/inference.h"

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
  return printable(figure);
}

/// A matrix as a table, in one unit.
class MatrixTable : ShownMatrix {
 public:
  explicit MatrixTable(const Result& result) : ShownMatrix(result) {
    for (const auto& [from, to, value] : cells) values_[{from, to}] = value;
  }

  std::string render(const Style& style) const {
    if (values_.empty()) return "";
    const auto is_small = [](const Rail& rail) { return rail.endpoints.size() <= kWidestMatrix; };
    if (rails.size() > kMostRailsShown || !std::ranges::all_of(rails, is_small))
      return '\n' + worst_endpoints(style);
    std::string text;
    for (const Rail& rail : rails) text += '\n' + by_pair(rail, style);
    return text;
  }

 private:
  std::string by_pair(const Rail& rail, const Style& style) const {
    TextTable::Row headings{fmt::format("{} \\ {}", from_role, to_role)};
    for (const size_t to : rail.endpoints) headings.push_back(fmt::format("[{}]", to));
    TextTable table(headings);
    for (const size_t from : rail.endpoints) {
      TextTable::Row row{fmt::format("[{}] {}", from, names[from])};
      for (const size_t to : rail.endpoints) {
        const auto cell = values_.find({from, to});
        row.push_back(cell == values_.end() ? "-" : text_of(cell->second));
      }
      table.add(row);
    }
    return printable(title_of(rail)) + '\n' + table.render(style);
  }

  std::string worst_endpoints(const Style& style) const {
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
    return caption + " of the worst endpoints; --json has every pair\n" + table.render(style);
  }

  std::map<std::pair<size_t, size_t>, std::optional<double>> values_;
};

std::vector<MeshMatrix::Rail> rails_in(const Json& details, const std::vector<std::string>& hosts) {
  std::vector<MeshMatrix::Rail> rails;
  for (const Json& rail : details.value("rails", Json::array()))
    rails.push_back({rail.value("name", "")});
  const bool names_rails = !rails.empty();
  if (!names_rails) rails.emplace_back();
  std::map<std::string, size_t> first_of_host;
  for (size_t index = 0; index < hosts.size(); ++index) {
    first_of_host.emplace(hosts[index], index);
    const size_t rail = names_rails ? details["endpoints"][index].value("rail", SIZE_MAX) : 0;
    if (rail < rails.size()) rails[rail].endpoints.push_back(index);
  }
  std::erase_if(rails, [](const MeshMatrix::Rail& rail) { return rail.endpoints.empty(); });
  for (MeshMatrix::Rail& rail : rails)
    std::ranges::stable_sort(rail.endpoints, {},
                             [&](size_t one) { return first_of_host[hosts[one]]; });
  return rails;
}

}  // namespace

MeshMatrix::MeshMatrix(const Json& details) {
  if (!details.contains("matrix")) return;
  for (const Json& endpoint : details.value("endpoints", Json::array())) {
    names.push_back(endpoint.value("name", ""));
    hosts.push_back(endpoint.value("host", ""));
  }
  rails = rails_in(details, hosts);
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

ShownMatrix::ShownMatrix(const Result& result)
    : MeshMatrix(result.details), caption(caption_of(figure)) {
  double largest = 0;
  for (const Cell& cell : cells) largest = std::max(largest, cell.value.value_or(0));
  if (unit == Unit::bytes_per_second) {
    caption = largest >= 125e6 ? "Gb/s" : "Mb/s";
    scale = largest >= 125e6 ? 8e-9 : 8e-6;
  } else if (unit == Unit::nanoseconds) {
    caption += largest >= 1e7 ? " in ms" : " in µs";
    scale = largest >= 1e7 ? 1e-6 : 1e-3;
  }
  const mesh::Direction direction = mesh::direction_of(result.parameters);
  if (direction == mesh::Direction::both_ways) return;
  from_role = "sender";
  to_role = "receiver";
  if (direction == mesh::Direction::to_server) return;
  for (Cell& cell : cells) std::swap(cell.from, cell.to);
}

std::string ShownMatrix::text_of(const std::optional<double>& value) const {
  return value ? format_number(*value * scale) : "failed";
}

std::string ShownMatrix::title_of(const Rail& rail) const {
  return caption + ", by pair" + (rails.size() > 1 ? ", on the rail " + rail.name : "");
}

std::string render_matrix(const Result& result, const Style& style) {
  return MatrixTable(result).render(style);
}

}  // namespace rdmascope::report
