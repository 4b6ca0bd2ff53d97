#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/html/charts.h"
#include "report/mesh_matrix.h"

namespace rdmascope::report::html {
namespace {

constexpr double kMapMargin = 96;
constexpr double kMapSide = 400;
constexpr size_t kMostCellsAcross = 64;
constexpr size_t kMostNamesAcross = 24;
constexpr int kShades = 6;

struct HeatMap : ShownMatrix {
  explicit HeatMap(const Result& result) : ShownMatrix(result) {
    for (const Cell& cell : cells) {
      Cell& kept =
          shown.try_emplace({cell.from / per_cell, cell.to / per_cell}, cell).first->second;
      if (!cell.value || (kept.value && is_worse(*cell.value, *kept.value))) kept = cell;
      if (!cell.value) continue;
      if (!best || is_worse(*best, *cell.value)) best = cell.value;
      if (!worst || is_worse(*cell.value, *worst)) worst = cell.value;
    }
  }

  bool is_worse(double one, double other) const {
    return higher_is_better ? one < other : one > other;
  }

  // The darkest shade is at least twice as bad as the best, so that mere noise stays pale.
  double shaded_range() const {
    const auto [low, high] = std::minmax({best.value_or(1), worst.value_or(1)});
    return std::isfinite(high / low) ? std::max(high / low, 2.0) : 1000;
  }

  int shade_of(double value) const {
    const double place = std::abs(std::log(value / best.value_or(1))) / std::log(shaded_range());
    return place < 1 ? static_cast<int>(place * kShades) : kShades - 1;
  }

  // Endpoints to a row; the worst pair among them stands for all.
  size_t per_cell = std::max<size_t>(1, (names.size() + kMostCellsAcross - 1) / kMostCellsAcross);
  std::map<std::pair<size_t, size_t>, Cell> shown;
  std::optional<double> best;
  std::optional<double> worst;
};

std::string draw_heat_cells(const HeatMap& matrix, double size) {
  std::string drawing;
  for (const auto& [place, cell] : matrix.shown) {
    const double x = kMapMargin + size * static_cast<double>(place.second);
    const double y = kMapMargin + size * static_cast<double>(place.first);
    const std::string text = cell.value ? figure_text(matrix.unit, *cell.value) : "failed";
    const std::string shade =
        cell.value ? fmt::format("h{}", matrix.shade_of(*cell.value)) : "broken";
    drawing += fmt::format(
        "<g class='cell {0}'><title>{1} to {2}: {3}</title>"
        "<rect x='{4:.1f}' y='{5:.1f}' width='{6:.1f}' height='{6:.1f}'/>",
        shade, escape(matrix.names[cell.from]), escape(matrix.names[cell.to]), escape(text), x, y,
        size);
    const std::vector<std::string> words = split(text, ' ');
    for (size_t line = 0; size >= 44 && line < words.size(); ++line) {
      const double offset =
          13 * (static_cast<double>(line) - static_cast<double>(words.size() - 1) / 2);
      drawing += label(x + size / 2, y + size / 2 + 4 + offset, "middle", words[line]);
    }
    drawing += "</g>\n";
  }
  return drawing;
}

// Keeps the end of a name, where hosts differ.
std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 13;
  size_t start = name.size() > kLongest ? name.size() - kLongest + 1 : 0;
  while (start < name.size() && display_width(name.substr(start, 1)) == 0) ++start;
  return start == 0 ? name : "…" + name.substr(start);
}

std::string draw_heat_names(const HeatMap& matrix, size_t across, double size) {
  std::string drawing =
      label(kMapMargin - 6, kMapMargin - 22, "end", fmt::format("{} →", matrix.to_role)) +
      label(kMapMargin - 6, kMapMargin - 6, "end", fmt::format("{} ↓", matrix.from_role));
  for (size_t index = 0; index < across; index += (across - 1) / kMostNamesAcross + 1) {
    const std::string name = shortened(matrix.names[index * matrix.per_cell]);
    const double middle = kMapMargin + size * (static_cast<double>(index) + 0.5) + 4;
    drawing += label(kMapMargin - 6, middle, "end", name);
    drawing +=
        "<g transform='rotate(-90)'>" + label(6 - kMapMargin, middle, "start", name) + "</g>";
  }
  return drawing;
}

std::string heat_legend(const HeatMap& matrix) {
  const auto swatch = [](const std::string& shade, const std::string& text) {
    return fmt::format(
        "<span><svg viewBox='0 0 28 12' class='cell {}'><rect width='28' "
        "height='12'/></svg>{}</span>",
        shade, escape(text));
  };
  std::string legend;
  for (int shade = 0; matrix.best && shade < kShades; ++shade) {
    const double factor =
        std::pow(matrix.shaded_range(), (matrix.higher_is_better ? -1.0 : 1.0) * shade / kShades);
    legend +=
        swatch(fmt::format("h{}", shade), (matrix.higher_is_better ? "≤ " : "≥ ") +
                                              figure_text(matrix.unit, *matrix.best * factor));
  }
  legend += swatch("broken", "failed");
  if (matrix.per_cell > 1) {
    legend += fmt::format("<span>a cell is the worst of {0} by {0} pairs</span>", matrix.per_cell);
  }
  return legend;
}

}  // namespace

std::string draw_heat_maps(const Subject& subject) {
  std::string text;
  for (size_t run = 0; run < subject.results.size(); ++run) {
    for (const Result& result : subject.results[run]) {
      const HeatMap matrix(result);
      if (matrix.cells.empty()) continue;
      const std::string title = join_names(
          {matrix.figure + " by pair", subject.results.size() > 1 ? subject.run_names[run] : "",
           subject.names.parameters(result),
           result.repetition > 0 ? fmt::format("repetition {}", result.repetition + 1) : ""});
      const size_t across = (matrix.names.size() + matrix.per_cell - 1) / matrix.per_cell;
      const double size = std::min(kMapSide / static_cast<double>(across), 72.0);
      text += framed(title, 520, kMapMargin + size * static_cast<double>(across) + 4,
                     draw_heat_cells(matrix, size) + draw_heat_names(matrix, across, size),
                     heat_legend(matrix));
    }
  }
  return text;
}

}  // namespace rdmascope::report::html
