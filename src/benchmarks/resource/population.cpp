#include "benchmarks/resource/population.h"

namespace rdmascope::benchmarks::resource {

void PopulationRecorder::reserve(uint64_t population) {
  if (bands_.empty()) bands_.push_back({1, 10});
  while (bands_.back().last < population) {
    const uint64_t last = bands_.back().last;
    bands_.push_back({last + 1, last % 3 == 0 ? last / 3 * 10 : last * 3});
  }
}

void PopulationRecorder::select(uint64_t population) {
  reserve(population);
  current_ = &*std::ranges::lower_bound(bands_, population, {}, &Band::last);
}

void PopulationRecorder::merge(const PopulationRecorder& other) {
  for (const Band& band : other.bands_) at(band.first).merge(band.recorder);
}

stats::Recorder PopulationRecorder::total() const {
  stats::Recorder all;
  for (const Band& band : bands_) all.merge(band.recorder);
  return all;
}

}  // namespace rdmascope::benchmarks::resource
