#pragma once

#include "report/formats.h"
#include "report/html/drawing.h"
#include "report/views.h"

// Each function draws what it can of one benchmark's points, and gives nothing where it cannot.
namespace rdmascope::report::html {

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
