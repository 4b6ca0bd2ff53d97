#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "report/html/drawing.h"
#include "report/naming.h"

namespace rdmascope::report::html {
namespace {

constexpr double kChartWidth = 520;
constexpr double kChartHeight = 280;
constexpr double kPlotLeft = 76;
constexpr double kPlotRight = kChartWidth - 28;
constexpr double kPlotTop = 10;
constexpr double kPlotBottom = kChartHeight - 42;
constexpr size_t kMostMarkers = 32;

bool fits(const Axis& axis, double value) {
  return (value > 1e-30 || (value == 0 && !axis.is_logarithmic)) && value < 1e30;
}

Scale scale_for(const LineChart& chart, const Axis& axis, double Spot::*member, double from,
                double to) {
  double lowest = INFINITY;
  double highest = 0;
  for (const Series& series : chart.series) {
    for (const Spot& spot : series.spots) {
      lowest = std::min(lowest, spot.*member);
      highest = std::max(highest, spot.*member);
    }
  }
  for (const Band& band : chart.bands) {
    if (member != &Spot::x) break;
    lowest = std::min(lowest, band.from);
    highest = std::max(highest, band.to);
  }
  return {axis, lowest, highest, from, to};
}

std::string draw_axes(const LineChart& chart, const Scale& across, const Scale& up) {
  std::string drawing;
  for (const double tick : across.ticks()) {
    drawing +=
        fmt::format("<path class='grid' d='M{:.1f} {}V{}'/>", across(tick), kPlotTop, kPlotBottom);
    drawing += label(across(tick), kPlotBottom + 16, "middle", chart.x.text(tick));
  }
  for (const double tick : up.ticks()) {
    drawing +=
        fmt::format("<path class='grid' d='M{} {:.1f}H{}'/>", kPlotLeft, up(tick), kPlotRight);
    drawing += label(kPlotLeft - 6, up(tick) + 4, "end", chart.y.text(tick));
  }
  return drawing + label((kPlotLeft + kPlotRight) / 2, kChartHeight - 6, "middle", chart.x.title);
}

std::string draw_series(const LineChart& chart, const Series& series, const Pen& pen,
                        const Scale& across, const Scale& up) {
  std::string path;
  std::string markers;
  for (const auto& [x, y] : series.spots) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', across(x), up(y));
    const bool shows_line = series.spots.size() > 1;
    if (shows_line && (!chart.marks_spots || series.spots.size() > kMostMarkers)) continue;
    markers += fmt::format(
        "<circle class='{}' cx='{:.1f}' cy='{:.1f}' r='2.5'><title>{}: {}</title></circle>",
        pen.classes(), across(x), up(y), escape(chart.x.text(x)), escape(chart.y.text(y)));
  }
  return fmt::format("<path class='line {}' d='{}'/>{}\n", pen.classes(), path, markers);
}

std::string draw_bands(const LineChart& chart, const Scale& across, std::string& legend) {
  std::string drawing;
  std::set<std::string> kinds;
  for (const Band& band : chart.bands) {
    const Pen pen{.colour = band.colour};
    drawing += fmt::format(
        "<rect class='{} {}' x='{:.1f}' y='{}' width='{:.1f}' "
        "height='{}'><title>{}</title></rect>\n",
        band.is_strip ? "bar" : "band", pen.classes(), across(band.from), kPlotTop,
        std::max(across(band.to) - across(band.from), 1.5),
        band.is_strip ? 5 : kPlotBottom - kPlotTop, escape(band.title));
    if (kinds.insert(band.kind).second) legend += legend_entry(pen, band.kind);
  }
  return drawing;
}

std::string draw_one(const LineChart& chart, const std::vector<std::string>& names,
                     const std::vector<std::string>& run_names) {
  const Scale across = scale_for(chart, chart.x, &Spot::x, kPlotLeft, kPlotRight);
  const Scale up = scale_for(chart, chart.y, &Spot::y, kPlotBottom, kPlotTop);
  std::string drawing = draw_axes(chart, across, up);
  std::string legend;
  drawing += draw_bands(chart, across, legend);
  for (const Series& series : chart.series) {
    const auto place = static_cast<size_t>(std::ranges::find(names, series.name) - names.begin());
    const Pen pen{.colour = names.size() == 1 ? series.run : place, .dashes = series.run};
    drawing += draw_series(chart, series, pen, across, up);
    const std::string name =
        join_names({run_names.size() > 1 ? run_names[series.run] : "", series.name});
    if (!name.empty()) legend += legend_entry(pen, name);
  }
  return framed(chart.title, kChartWidth, kChartHeight, drawing, legend);
}

}  // namespace

Axis axis_for(Unit unit, bool is_logarithmic, std::string title) {
  const auto text = [unit](double value) {
    // A tick is a round number, which needs no zeros after the point.
    std::string shown = figure_text(unit, value);
    const size_t end = std::min(shown.find(' '), shown.size());
    if (shown.find('.') > end || shown.find('e') < end) return shown;
    size_t last = shown.find_last_not_of('0', end - 1);
    if (shown[last] != '.') ++last;
    return shown.erase(last, end - last);
  };
  return {.title = std::move(title),
          .text = text,
          .is_logarithmic = is_logarithmic,
          .unit = unit == Unit::bytes_per_second ? 1e9 / 8 : 1};
}

std::string draw(LineChart chart, const std::vector<std::string>& run_names) {
  std::vector<Series> all = std::exchange(chart.series, {});
  std::erase_if(chart.bands, [&](const Band& band) {
    return !fits(chart.x, band.from) || !fits(chart.x, band.to);
  });
  std::vector<LineChart> parts;
  std::vector<std::vector<std::string>> names;  // of each part
  std::map<std::string, size_t> places;
  for (Series& series : all) {
    std::erase_if(series.spots, [&](const Spot& spot) {
      return !fits(chart.x, spot.x) || !fits(chart.y, spot.y);
    });
    if (series.spots.empty()) continue;
    std::ranges::stable_sort(series.spots, {}, &Spot::x);
    const auto [place, is_new] = places.emplace(series.name, places.size());
    const size_t part = place->second / Pen::kColours;
    if (part == parts.size()) {
      parts.push_back(chart);
      names.emplace_back();
    }
    if (is_new) names[part].push_back(series.name);
    parts[part].series.push_back(std::move(series));
  }
  std::string text;
  for (size_t part = 0; part < parts.size(); ++part)
    text += draw_one(parts[part], names[part], run_names);
  return text;
}

}  // namespace rdmascope::report::html
