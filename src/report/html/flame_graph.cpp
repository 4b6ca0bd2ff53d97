#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/recording.h"
#include "report/html/charts.h"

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

}  // namespace rdmascope::report::html
