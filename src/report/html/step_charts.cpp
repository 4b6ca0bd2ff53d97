#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/startup/metrics.h"
#include "profile/recording.h"
#include "report/html/drawing.h"

namespace rdmascope::report::html {
namespace {

constexpr double kFlameWidth = 1080;
constexpr double kFrameHeight = 16;
constexpr double kFrameLetterWidth = 6.6;
constexpr size_t kDeepestFrame = 100;

struct Frame {
  std::string name;
  size_t depth = 0;
  uint64_t first = 0;
  uint64_t samples = 0;
};

// Stacks that begin alike are neighbours in their order, so a frame lasts until one differs.
std::vector<Frame> frames_of(const std::map<std::string, uint64_t>& folded) {
  std::map<std::vector<std::string>, uint64_t> stacks;
  for (const auto& [line, samples] : folded) stacks[split(line, ';')] += samples;
  std::vector<Frame> frames;
  std::vector<size_t> open;
  uint64_t before = 0;
  for (const auto& [names, samples] : stacks) {
    for (size_t depth = 0; depth < std::min(names.size(), kDeepestFrame); ++depth) {
      if (depth >= open.size() || frames[open[depth]].name != names[depth]) {
        open.resize(depth);
        open.push_back(frames.size());
        frames.push_back({names[depth], depth, before});
      }
      frames[open[depth]].samples += samples;
    }
    before += samples;
  }
  return frames;
}

std::string draw_frame(Frame frame, double all, double bottom) {
  const bool is_kernel = frame.name.ends_with(profile::kKernelMark);
  if (is_kernel) frame.name.resize(frame.name.size() - profile::kKernelMark.size());
  const double left = kFlameWidth * static_cast<double>(frame.first) / all;
  const double width = kFlameWidth * static_cast<double>(frame.samples) / all;
  const double top = bottom - kFrameHeight * static_cast<double>(frame.depth + 1);
  const auto letters = static_cast<size_t>(std::max(width - 6, 0.0) / kFrameLetterWidth);
  return fmt::format(
      "<g class='cell {}'><title>{}: {}, {}</title><rect x='{:.1f}' y='{}' width='{:.1f}' "
      "height='{}'/>{}</g>\n",
      frame.depth == 0 ? "h4"
      : is_kernel      ? "h1"
                       : "h2",
      escape(frame.name), format_count(frame.samples, "sample"), percent_text(width / kFlameWidth),
      left, top, width, kFrameHeight,
      letters < 3 ? "" : label(left + 3, top + 12, "start", frame.name.substr(0, letters)));
}

std::string draw_flame_graph(const Result& result, const std::string& name) {
  std::vector<Frame> frames = frames_of(folded_stacks_of({&result, 1}));
  double all = 0;
  for (const Frame& frame : frames)
    all += frame.depth == 0 ? static_cast<double>(frame.samples) : 0;
  if (all == 0) return "";
  std::erase_if(frames, [&](const Frame& frame) {
    return kFlameWidth * static_cast<double>(frame.samples) < 1.5 * all;
  });
  if (frames.empty()) return "";
  const double height =
      kFrameHeight * static_cast<double>(std::ranges::max(frames, {}, &Frame::depth).depth + 1);
  std::string drawing;
  for (const Frame& frame : frames) drawing += draw_frame(frame, all, height);
  return "<div class='across'>" +
         framed(join_names({"Flame graph", name}), kFlameWidth, height, drawing,
                "The steps are at the bottom, then the function in user space, then the kernel's. "
                "Width is time on a CPU.") +
         "</div>\n";
}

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

std::string draw_flame_graphs(const Subject& subject) {
  std::string text;
  for (const RunPoint& point : subject.points) {
    text += draw_flame_graph(
        point.example(),
        join_names({subject.run_names.size() > 1 ? subject.run_names[point.run] : "",
                    subject.names.parameters(point.example())}));
  }
  return text;
}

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
