#pragma once

#include <functional>
#include <string>
#include <vector>

#include "report/formats.h"
#include "report/views.h"
#include "result/metric.h"

// What the charts are drawn with: markup, scales and a chart of lines.

// Each function draws what it can of one benchmark's points, and gives nothing where it cannot.

namespace rdmascope::report::html {

/// A chart in its frame. `drawing` and `legend` are markup; the title is text.
std::string framed(const std::string& title, double width, double height,
                   const std::string& drawing, const std::string& legend);

/// Text at a place in a drawing; `anchor` is "start", "middle" or "end".
std::string label(double x, double y, const char* anchor, std::string_view text);

/// How one series is told from the others.
struct Pen {
  size_t colour = 0;
  size_t dashes = 0;

  static constexpr size_t kColours = 8;
  std::string classes() const { return fmt::format("c{} d{}", colour % kColours, dashes % 4); }
};

std::string legend_entry(const Pen& pen, std::string_view name);

struct Axis {
  std::string title;
  std::function<std::string(double)> text;  // a value with its unit
  bool is_logarithmic = false;
  /// Where to mark it; by default at round numbers that enclose the values.
  std::vector<double> ticks;
  /// The value of 1 in the unit that `text` shows, in which the ticks are round.
  double unit = 1;
};

/// Maps an axis's values to a stretch of the drawing.
class Scale {
 public:
  /// `lowest` and `highest` are finite and not negative; for a logarithmic axis, positive.
  Scale(const Axis& axis, double lowest, double highest, double from, double to);

  double operator()(double value) const;
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  double stretch(double value) const;

  bool is_logarithmic_;
  std::vector<double> ticks_;
  double lowest_;
  double highest_;
  double from_;
  double to_;
};

struct Spot {
  double x = 0;
  double y = 0;
};

struct Curve {
  std::string name;  // the same in each run
  size_t run = 0;
  std::vector<Spot> spots;
};

/// A stretch of the x axis that is marked.
struct Band {
  double from = 0;
  double to = 0;
  std::string kind;
  std::string title;
  size_t colour = 0;
  /// Along the top only.
  bool is_strip = false;
};

struct LineChart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Curve> curves;
  /// Not where the spots only trace a curve.
  bool marks_spots = true;
  std::vector<Band> bands;
};

Axis axis_for(result::Unit unit, bool is_logarithmic, std::string title = "");

/// One chart, or several where there are more names than colours; none without a spot to show.
/// Runs are overlaid: a name has one colour, and a run one kind of line.
std::string draw(LineChart chart, const std::vector<std::string>& run_names);

/// A point with at least one measured repetition, and the run that it is from.
struct RunPoint : result::Point {
  size_t run = 0;
};

/// One benchmark's results in all the runs, and the points that refer to them.
struct Subject {
  std::string benchmark;
  std::vector<std::vector<Result>> results;  // by run
  std::vector<RunPoint> points;
  PointNames names{Results()};
  std::vector<std::string> run_names;
};

/// Percentiles, with each further nine as wide as the last.
std::string draw_tails(const Subject& subject);
/// The main figures against each swept option.
std::string draw_sweeps(const Subject& subject);
/// The curves in `details`: cost against population, latency against rate.
std::string draw_curves(const Subject& subject);
/// Bandwidth over time.
std::string draw_series_over_time(const Subject& subject);
/// A long run's intervals, with its outages, stalls and counters. It takes results that failed too.
std::string draw_timelines(const Subject& subject);
std::string draw_flame_graphs(const Subject& subject);
std::string draw_waterfalls(const Subject& subject);
/// A mesh's matrix. It also takes results that failed, since it shows which pairs did.
std::string draw_heat_maps(const Subject& subject);

}  // namespace rdmascope::report::html
