#pragma once

#include "report/text.h"
#include "result/point.h"

namespace rdmascope::report {

struct WaterfallItem {
  std::string name;
  double start_ns = 0;
  double mean_ns = 0;
};

/// A startup point's items in order, over all its measured repetitions.
std::vector<WaterfallItem> waterfall_of(const result::Point& point);

/// The ways side by side, and the slowest one's waterfall.
std::string render_startup(Results results, const Style& style);

}  // namespace rdmascope::report
