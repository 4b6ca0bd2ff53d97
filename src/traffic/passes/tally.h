#pragma once

#include <vector>

#include "base/json.h"

namespace rdmascope::traffic {

/// What one end did, in a pass or in several.
struct Tally {
  explicit Tally(size_t qps) : completed(qps), arrived(qps) {}

  // By the QP's index, over all peers.
  std::vector<uint64_t> completed;
  std::vector<uint64_t> arrived;
  /// From the first post to the last completion, and from the first arrival to the last.
  uint64_t sending_ns = 0;
  uint64_t receiving_ns = 0;
  /// The threads' CPU time, and how long they were at work: a receiver starts before the window.
  uint64_t cpu_ns = 0;
  uint64_t cpu_span_ns = 0;

  void add(const Tally& other);
  Json to_json() const;
  static Tally from_json(const Json& sent, size_t qps);
};

/// All the passes of one condition.
struct Totals {
  explicit Totals(size_t qps) : own(qps), peers(qps) {}

  Tally own;
  /// Only a client has it, and only for the passes that finished.
  Tally peers;
  uint64_t elapsed_ns = 0;
  bool is_complete = true;
};

uint64_t sum_of(const std::vector<uint64_t>& counts);

}  // namespace rdmascope::traffic
