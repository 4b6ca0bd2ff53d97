#include "report/html/drawing.h"

#include <cmath>

#include "base/text.h"
#include "report/blocks.h"

namespace rdmascope::report::html {
namespace {

constexpr size_t kMostTicks = 7;

std::vector<double> linear_ticks(double highest) {
  if (highest <= 0) return {0, 1};
  const double power = std::pow(10, std::floor(std::log10(highest / 5)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (highest <= 5 * factor * power) step = factor * power;
  }
  std::vector<double> ticks{0};
  while (ticks.back() < highest) ticks.push_back(step * static_cast<double>(ticks.size()));
  return ticks;
}

std::vector<double> logarithmic_ticks(double lowest, double highest) {
  const std::vector<double> factors =
      highest / lowest > 100 ? std::vector<double>{1} : std::vector<double>{1, 2, 5};
  std::vector<double> ticks;
  for (int exponent = static_cast<int>(std::floor(std::log10(lowest))) - 1;; ++exponent) {
    for (const double factor : factors) {
      const double tick = factor * std::pow(10, exponent);
      if (tick <= lowest) ticks.clear();
      ticks.push_back(tick);
      if (tick >= highest && ticks.size() > 1) return ticks;
    }
  }
}

std::vector<double> thinned(const std::vector<double>& ticks) {
  std::vector<double> kept;
  const size_t stride = (ticks.size() + kMostTicks - 1) / kMostTicks;
  for (size_t index = 0; index < ticks.size(); index += stride) kept.push_back(ticks[index]);
  return kept;
}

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
  for (const Curve& curve : chart.curves) {
    for (const Spot& spot : curve.spots) {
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

std::string draw_curve(const LineChart& chart, const Curve& curve, const Pen& pen,
                       const Scale& across, const Scale& up) {
  std::string path;
  std::string markers;
  for (const auto& [x, y] : curve.spots) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', across(x), up(y));
    const bool shows_line = curve.spots.size() > 1;
    if (shows_line && (!chart.marks_spots || curve.spots.size() > kMostMarkers)) continue;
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
  for (const Curve& curve : chart.curves) {
    const auto place = static_cast<size_t>(std::ranges::find(names, curve.name) - names.begin());
    const Pen pen{.colour = names.size() == 1 ? curve.run : place, .dashes = curve.run};
    drawing += draw_curve(chart, curve, pen, across, up);
    const std::string name =
        join_names({run_names.size() > 1 ? run_names[curve.run] : "", curve.name});
    if (!name.empty()) legend += legend_entry(pen, name);
  }
  return framed(chart.title, kChartWidth, kChartHeight, drawing, legend);
}

}  // namespace

std::string framed(const std::string& title, double width, double height,
                   const std::string& drawing, const std::string& legend) {
  return fmt::format(
      "<figure><figcaption>{0}</figcaption>\n"
      "<svg role='img' aria-label='{0}' viewBox='0 0 {1:.0f} {2:.0f}'>\n{3}</svg>\n"
      "<div class='legend'>{4}</div></figure>\n",
      escape(title), width, height, drawing, legend);
}

std::string label(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escape(text));
}

std::string legend_entry(const Pen& pen, std::string_view name) {
  return fmt::format(
      "<span><svg viewBox='0 0 28 8'><path class='line {}' d='M0 4H28'/></svg>{}</span>",
      pen.classes(), escape(name));
}

Scale::Scale(const Axis& axis, double lowest, double highest, double from, double to)
    : is_logarithmic_(axis.is_logarithmic), ticks_(axis.ticks), from_(from), to_(to) {
  if (ticks_.empty()) {
    ticks_ = is_logarithmic_ ? logarithmic_ticks(lowest / axis.unit, highest / axis.unit)
                             : linear_ticks(highest / axis.unit);
    for (double& tick : ticks_) tick *= axis.unit;
  }
  lowest_ = stretch(std::min(lowest, ticks_.front()));
  highest_ = stretch(std::max(highest, ticks_.back()));
  ticks_ = thinned(ticks_);
}

double Scale::stretch(double value) const { return is_logarithmic_ ? std::log(value) : value; }

double Scale::operator()(double value) const {
  if (highest_ == lowest_) return (from_ + to_) / 2;
  return from_ + (to_ - from_) * (stretch(value) - lowest_) / (highest_ - lowest_);
}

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
  std::vector<Curve> all = std::exchange(chart.curves, {});
  std::erase_if(chart.bands, [&](const Band& band) {
    return !fits(chart.x, band.from) || !fits(chart.x, band.to);
  });
  std::vector<LineChart> parts;
  std::vector<std::vector<std::string>> names;  // of each part
  std::map<std::string, size_t> places;
  for (Curve& curve : all) {
    std::erase_if(curve.spots, [&](const Spot& spot) {
      return !fits(chart.x, spot.x) || !fits(chart.y, spot.y);
    });
    if (curve.spots.empty()) continue;
    std::ranges::stable_sort(curve.spots, {}, &Spot::x);
    const auto [place, is_new] = places.emplace(curve.name, places.size());
    const size_t part = place->second / Pen::kColours;
    if (part == parts.size()) {
      parts.push_back(chart);
      names.emplace_back();
    }
    if (is_new) names[part].push_back(curve.name);
    parts[part].curves.push_back(std::move(curve));
  }
  std::string text;
  for (size_t part = 0; part < parts.size(); ++part)
    text += draw_one(parts[part], names[part], run_names);
  return text;
}

}  // namespace rdmascope::report::html
