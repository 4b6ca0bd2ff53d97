#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "report/html/drawing.h"

namespace rdmascope::report::html {
namespace {

constexpr double kNarrowMapWidth = 520;
constexpr double kWideMapWidth = 1090;
/// Of a line of text, so that every row can have its name.
constexpr double kSmallestCell = 12;
constexpr double kLargestCell = 72;
constexpr double kLetterWidth = 7;
constexpr size_t kMostCellsAcross = 64;
constexpr size_t kFewestRows = 8;
constexpr int kShades = 6;

/// One scale of shades for all rails, so that a slow rail shows.
struct ShadedMatrix : MeshMatrix {
  explicit ShadedMatrix(const Result& result) : MeshMatrix(result) {
    for (const Cell& cell : cells) {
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

  std::optional<double> best;
  std::optional<double> worst;
};

/// The map of one rail.
class HeatMap {
 public:
  HeatMap(const ShadedMatrix& matrix, const MeshMatrix::Rail& rail) : matrix_(matrix) {
    arrange_rows(rail.endpoints);
    for (const MeshMatrix::Cell& cell : matrix.cells) {
      if (!row_of_.contains(cell.from) || !row_of_.contains(cell.to)) continue;
      auto& kept = shown_.try_emplace({row_of_[cell.from], row_of_[cell.to]}, cell).first->second;
      if (!cell.value || (kept.value && matrix.is_worse(*cell.value, *kept.value))) kept = cell;
    }
    size_t longest = 10;  // of the roles in the corner
    for (const std::string& name : row_names_) longest = std::max(longest, display_width(name));
    margin_ = kLetterWidth * static_cast<double>(longest) + 10;
    const auto across = static_cast<double>(row_names_.size());
    size_ = std::clamp((kNarrowMapWidth - margin_) / across, kSmallestCell, kLargestCell);
    side_ = margin_ + size_ * across;
  }

  std::string draw(const std::string& title) const {
    if (shown_.empty()) return "";
    const bool is_wide = side_ > kNarrowMapWidth + 1;
    const std::string figure =
        framed(title, is_wide ? std::max(side_, kWideMapWidth) : kNarrowMapWidth, side_ + 4,
               draw_cells() + draw_names(), legend());
    return is_wide ? "<div class='across'>" + figure + "</div>" : figure;
  }

 private:
  // Where there are too many, a row is a host, or several: the worst pair stands for them all.
  void arrange_rows(const std::vector<size_t>& endpoints) {
    std::set<std::string> hosts;
    for (const size_t endpoint : endpoints) hosts.insert(matrix_.hosts[endpoint]);
    const bool goes_by_host = endpoints.size() > kMostCellsAcross && hosts.size() >= kFewestRows;
    std::vector<std::vector<size_t>> groups;
    for (const size_t endpoint : endpoints) {
      const bool joins = goes_by_host && !groups.empty() &&
                         matrix_.hosts[groups.back().front()] == matrix_.hosts[endpoint];
      (joins ? groups.back() : groups.emplace_back()).push_back(endpoint);
    }
    const auto name_of_group = [&](const std::vector<size_t>& group) {
      return (group.size() > 1 ? matrix_.hosts : matrix_.names)[group.front()];
    };
    const size_t per_row = (groups.size() + kMostCellsAcross - 1) / kMostCellsAcross;
    for (size_t first = 0; first < groups.size(); first += per_row) {
      const size_t more = std::min(per_row, groups.size() - first) - 1;
      for (const auto& group : std::span(groups).subspan(first, more + 1)) {
        for (const size_t endpoint : group) row_of_[endpoint] = row_names_.size();
      }
      row_names_.push_back(name_of_group(groups[first]) +
                           (more > 0 ? fmt::format(" +{}", more) : ""));
    }
  }

  std::string draw_cells() const {
    std::string drawing;
    for (const auto& [place, cell] : shown_) {
      const double x = margin_ + size_ * static_cast<double>(place.second);
      const double y = margin_ + size_ * static_cast<double>(place.first);
      drawing += fmt::format(
          "<g class='cell {0}'><title>{1} to {2}: {3}</title>"
          "<rect x='{4:.1f}' y='{5:.1f}' width='{6:.1f}' height='{6:.1f}'/>",
          cell.value ? fmt::format("h{}", matrix_.shade_of(*cell.value)) : "broken",
          escape(matrix_.names[cell.from]), escape(matrix_.names[cell.to]),
          escape(cell.value ? figure_text(matrix_.unit, *cell.value) : "failed"), x, y, size_);
      if (size_ >= 38)
        drawing += label(x + size_ / 2, y + size_ / 2 + 4, "middle", matrix_.text_of(cell.value));
      drawing += "</g>\n";
    }
    return drawing;
  }

  std::string draw_names() const {
    std::string drawing =
        label(margin_ - 6, margin_ - 22, "end", fmt::format("{} →", matrix_.to_role)) +
        label(margin_ - 6, margin_ - 6, "end", fmt::format("{} ↓", matrix_.from_role));
    for (size_t row = 0; row < row_names_.size(); ++row) {
      const double middle = margin_ + size_ * (static_cast<double>(row) + 0.5) + 4;
      drawing += label(margin_ - 6, middle, "end", row_names_[row]) +
                 "<g transform='rotate(-90)'>" +
                 label(6 - margin_, middle, "start", row_names_[row]) + "</g>";
    }
    return drawing;
  }

  std::string legend() const {
    const auto swatch = [](const std::string& shade, const std::string& text) {
      return fmt::format(
          "<span><svg viewBox='0 0 28 12' class='cell {}'><rect width='28' "
          "height='12'/></svg>{}</span>",
          shade, escape(text));
    };
    std::string text;
    for (int shade = 0; matrix_.best && shade < kShades; ++shade) {
      const double factor = std::pow(matrix_.shaded_range(),
                                     (matrix_.higher_is_better ? -1.0 : 1.0) * shade / kShades);
      text += swatch(fmt::format("h{}", shade), (matrix_.higher_is_better ? "≤ " : "≥ ") +
                                                    matrix_.text_of(*matrix_.best * factor));
    }
    text += swatch("broken", "failed");
    if (row_names_.size() < row_of_.size())
      text += "<span>a row holds several endpoints, and a cell is the worst of their pairs</span>";
    return text;
  }

  const ShadedMatrix& matrix_;
  std::map<size_t, size_t> row_of_;
  std::vector<std::string> row_names_;
  std::map<std::pair<size_t, size_t>, MeshMatrix::Cell> shown_;
  double margin_ = 0;
  double size_ = 0;
  double side_ = 0;
};

}  // namespace

std::string draw_heat_maps(const Subject& subject) {
  std::string text;
  for (size_t run = 0; run < subject.results.size(); ++run) {
    for (const Result& result : subject.results[run]) {
      const ShadedMatrix matrix(result);
      for (const MeshMatrix::Rail& rail : matrix.rails) {
        text += HeatMap(matrix, rail)
                    .draw(join_names({matrix.title_of(rail),
                                      subject.results.size() > 1 ? subject.run_names[run] : "",
                                      subject.names.parameters(result),
                                      result.repetition > 0
                                          ? fmt::format("repetition {}", result.repetition + 1)
                                          : ""}));
      }
    }
  }
  return text;
}

}  // namespace rdmascope::report::html
