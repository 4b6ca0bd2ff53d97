#pragma once

#include <vector>

#include "datapath/workload.h"

namespace rdmascope::datapath {

/// What one end did, in a pass or in several.
struct PassCounts {
  explicit PassCounts(size_t qps) : completed(qps), arrived(qps) {}

  // By the QP's index, over all peers.
  std::vector<uint64_t> completed;
  std::vector<uint64_t> arrived;
  /// From the first post to the last completion, and from the first arrival to the last.
  uint64_t sending_ns = 0;
  uint64_t receiving_ns = 0;
  /// The threads' CPU time, and how long they were at work: a receiver starts before the window.
  uint64_t cpu_ns = 0;
  uint64_t cpu_span_ns = 0;

  void add(const PassCounts& other);
  /// An unreliable send completes when it leaves, so its arrival may be what ends the window.
  uint64_t window_ns(const Workload& work) const {
    return std::max(sending_ns, work.transport.is_reliable ? 0 : receiving_ns);
  }
  Json to_json() const;
  static PassCounts from_json(const Json& sent, size_t qps);
};

/// All the passes of one condition.
struct Totals {
  explicit Totals(size_t qps) : own(qps), peers(qps) {}

  PassCounts own;
  /// Only a client has it, and only for the passes that finished.
  PassCounts peers;
  uint64_t elapsed_ns = 0;
  bool is_complete = true;
};

/// The messages that count, by QP: those that completed on RC, and otherwise those that arrived.
std::vector<uint64_t> delivered(const Workload& work, const PassCounts& source,
                                const PassCounts& sink);

uint64_t sum_of(const std::vector<uint64_t>& counts);

}  // namespace rdmascope::datapath
