#include "benchmarks/startup/stopwatch.h"

namespace rdmascope::benchmarks::startup {

Json Stopwatch::readings() const {
  uint64_t earlier = 0;
  Json items = Json::array();
  for (size_t index = 0; index < items_.size(); ++index) {
    const auto& [name, nanoseconds] = items_[index];
    if (index < earlier_) {
      earlier += nanoseconds;
    } else {
      items.push_back(Json::array({name, nanoseconds}));
    }
  }
  return {{"total_ns", total_}, {"earlier_ns", earlier}, {"items", std::move(items)}};
}

}  // namespace rdmascope::benchmarks::startup
