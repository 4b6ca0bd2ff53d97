#pragma once

#include <algorithm>
#include <deque>

#include "stats/recorder.h"

namespace rdmascope::benchmarks::resource {

/// One step's samples, kept apart by how many objects were alive: 1 to 10, 11 to 30, 31 to 100,
/// 101 to 300, and so on.
class PopulationRecorder {
 public:
  struct Band {
    uint64_t first;
    uint64_t last;
    stats::Recorder recorder;
  };

  /// Adds the bands up to `population` now, so that at() need not allocate.
  void reserve(uint64_t population) {
    if (bands_.empty()) bands_.push_back({1, 10});
    while (bands_.back().last < population) {
      const uint64_t last = bands_.back().last;
      bands_.push_back({last + 1, last % 3 == 0 ? last / 3 * 10 : last * 3});
    }
  }

  /// For an operation on the object that makes `population`, from 1.
  stats::Recorder& at(uint64_t population) { return band_of(population).recorder; }
  Band& band_of(uint64_t population) {
    if (current_ == nullptr || population < current_->first || population > current_->last) {
      reserve(population);
      current_ = &*std::ranges::lower_bound(bands_, population, {}, &Band::last);
    }
    return *current_;
  }

  void merge(const PopulationRecorder& other) {
    for (const Band& band : other.bands_) at(band.first).merge(band.recorder);
  }
  const std::deque<Band>& bands() const { return bands_; }
  stats::Recorder total() const {
    stats::Recorder all;
    for (const Band& band : bands_) all.merge(band.recorder);
    return all;
  }

 private:
  std::deque<Band> bands_;
  Band* current_ = nullptr;
};

}  // namespace rdmascope::benchmarks::resource
