#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/startup/metrics.h"
#include "report/html/charts.h"

namespace rdmascope::report::html {
namespace {

constexpr double kFallWidth = 520;
constexpr double kFallLeft = 100;
constexpr double kFallRight = kFallWidth - 64;
constexpr double kBarPitch = 14;

using result::WaterfallItem;
using Ways = std::vector<const RunPoint*>;

std::vector<WaterfallItem> items_and_total(const RunPoint& point) {
  std::vector<WaterfallItem> items = waterfall_of(point);
  const std::string total(benchmarks::startup::kFirstByte.name);
  if (!items.empty()) items.push_back({total, 0, point.merged(total).mean()});
  return items;
}

std::string draw_fall_bar(const WaterfallItem& item, const RunPoint& point, double top,
                          const Scale& across) {
  const double left = across(item.start_ns);
  const double width = std::max(across(item.start_ns + item.mean_ns) - left, 1.0);
  return fmt::format("<rect class='bar {}' x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{}'/>",
                     Pen{point.run}.classes(), left, top + 1, width, kBarPitch - 2) +
         label(left + width + 4, top + kBarPitch - 3, "start", format_time(item.mean_ns));
}

// One way, with a bar for each run in each row.
std::string draw_waterfall(const Ways& ways, const Subject& subject, const Axis& axis,
                           const Scale& across) {
  std::string bars;
  double top = 4;
  for (const WaterfallItem& row : items_and_total(*ways.front())) {
    const double middle = top + kBarPitch * static_cast<double>(ways.size()) / 2;
    bars += label(kFallLeft - 6, middle + 4, "end", row.name);
    for (const RunPoint* point : ways) {
      for (const WaterfallItem& item : items_and_total(*point)) {
        if (item.name == row.name) bars += draw_fall_bar(item, *point, top, across);
      }
      top += kBarPitch;
    }
    top += 3;
  }
  std::string grid;
  for (const double tick : across.ticks()) {
    grid += fmt::format("<path class='grid' d='M{:.1f} 0V{:.1f}'/>", across(tick), top) +
            label(across(tick), top + 14, "middle", axis.text(tick));
  }
  std::string legend;
  for (const RunPoint* point : ways) {
    if (subject.run_names.size() > 1)
      legend += legend_entry({point->run}, subject.run_names[point->run]);
  }
  return framed(
      join_names({"Time to the first byte", subject.names.parameters(ways.front()->example())}),
      kFallWidth, top + 20, grid + bars, legend);
}

}  // namespace

std::string draw_waterfalls(const Subject& subject) {
  std::vector<Ways> charts;
  double longest = 0;
  std::map<std::string, size_t> places;
  for (const RunPoint& point : subject.points) {
    const std::vector<WaterfallItem> items = items_and_total(point);
    if (items.empty()) continue;
    for (const WaterfallItem& item : items)
      longest = std::max(longest, item.start_ns + item.mean_ns);
    const size_t place =
        places.emplace(subject.names.parameters(point.example()), places.size()).first->second;
    charts.resize(places.size());
    charts[place].push_back(&point);
  }
  // All share one scale, so that what a way saves can be seen.
  const Axis axis = axis_for(Unit::nanoseconds, false);
  const Scale across(axis, 0, longest, kFallLeft, kFallRight);
  std::string text;
  for (const Ways& ways : charts) text += draw_waterfall(ways, subject, axis, across);
  return text;
}

}  // namespace rdmascope::report::html
