#pragma once

#include <optional>
#include <vector>

#include "datapath/qp_group.h"

namespace rdmascope::datapath {

/// What one end did, in a pass or in several.
struct PassCounts {
  PassCounts() = default;
  explicit PassCounts(size_t qps) : completed(qps), arrived(qps) {}

  // By the QP's index, over all peers.
  std::vector<uint64_t> completed;
  std::vector<uint64_t> arrived;
  /// Of the messages that completed, by the entry of a mix.
  std::vector<uint64_t> by_entry;
  /// From the first post to the last completion, and from before the peer's first post to the last
  /// arrival.
  uint64_t sending_ns = 0;
  uint64_t receiving_ns = 0;
  /// The threads' CPU time, and how long they were at work: a receiver starts before the window.
  uint64_t cpu_ns = 0;
  uint64_t cpu_span_ns = 0;
  /// Of one pass, by this end's Clock. Either is 0 if there was none.
  uint64_t first_post = 0;
  uint64_t last_arrival = 0;
  FIELDS(completed, arrived, by_entry, sending_ns, receiving_ns, cpu_ns, cpu_span_ns, first_post,
         last_arrival)

  /// Of a later pass, and of another peer in the same pass.
  void add(const PassCounts& other);
  void add_concurrent(PassCounts other);
  /// An unreliable send completes when it leaves, so its arrival may be what ends the window.
  uint64_t window_ns(const Workload& work) const {
    return std::max(sending_ns, work.transport.is_reliable ? 0 : receiving_ns);
  }
};

/// Adds to `by_entry` what these QPs have completed in their current pass.
void count_entries(const Workload& work, std::span<const QpState> qps, PassCounts& counts);

/// Bounds on how far a peer's Clock is ahead of this one.
struct ClockOffset {
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;

  /// The peer read its Clock between two readings of this one.
  void narrow(uint64_t asked, uint64_t peers, uint64_t answered) {
    least = std::max(least, static_cast<int64_t>(peers - answered));
    most = std::min(most, static_cast<int64_t>(peers - asked));
  }
  uint64_t uncertainty_ns() const {
    return most > least ? static_cast<uint64_t>(most) - static_cast<uint64_t>(least) : 0;
  }
};

/// Sets each end's `receiving_ns` to the time from the other's first post to its own last arrival.
/// It errs on the long side, so that no figure is more than the link carried.
void time_arrivals(PassCounts& own, PassCounts& peers, const ClockOffset& offset);

/// What went over one QP, in both directions.
struct QpTotal {
  uint64_t messages = 0;
  uint64_t window_ns = 0;
};

/// All the passes of one condition.
struct Totals {
  explicit Totals(size_t qps) : own(qps), peers(qps) {}

  PassCounts own;
  /// Only a client has it, and only for the passes that finished.
  PassCounts peers;
  /// Likewise: by peer, and then by the QP's index.
  std::vector<std::vector<QpTotal>> by_qp;
  uint64_t elapsed_ns = 0;
  /// By how much time_arrivals() may have lengthened it.
  uint64_t uncertainty_ns = 0;
  bool is_complete = true;
};

/// The messages that count, by QP: those that completed on RC, and otherwise those that arrived.
std::vector<uint64_t> delivered(const Workload& work, const PassCounts& source,
                                const PassCounts& sink);

/// Of so many of an end's messages that count, which for a mix are all that completed.
uint64_t bytes_of(const Workload& work, const PassCounts& source, uint64_t messages);

/// The messages that one end posted and that count, and the window that they took.
struct Direction {
  uint64_t messages = 0;
  uint64_t bytes = 0;
  uint64_t window_ns = 0;
};
Direction direction_of(const Workload& work, const PassCounts& source, const PassCounts& sink);

uint64_t sum_of(const std::vector<uint64_t>& counts);

}  // namespace rdmascope::datapath
