#include "benchmarks/latency/backlog.h"

#include <fmt/format.h>

#include "base/units.h"
#include "benchmarks/latency/metrics.h"

namespace rdmascope::benchmarks::latency {

void report_backlog(result::Result& result, std::optional<uint64_t> rate,
                    const datapath::Backlog& backlog, const result::Step& round_trips) {
  // Stopping a run takes a moment, in which the next message falls due.
  if (backlog.overdue_ns > 2 * round_trips.samples.max + nanoseconds(10ms)) {
    result.warn(
        fmt::format("a message had waited for {} when the run ended, and is in no sample, so the "
                    "tail is too low",
                    format_time(backlog.overdue_ns)));
  }
  if (!rate) return;
  result.set(kUnsent, backlog.unsent);
  const uint64_t sent = round_trips.samples.count + round_trips.failed;
  if (backlog.grew(sent)) {
    result.warn(
        fmt::format("the run could not keep --rate {}, and its backlog grew: the last message "
                    "waited {} for its "
                    "turn, so round_trip is mostly that wait; lower the rate, or add --threads",
                    format_count(*rate), format_time(backlog.last_wait_ns)));
  } else if (100 * backlog.queued > sent) {
    result.warn(
        fmt::format("a backlog formed: {} of {} fell due while an earlier one was on its way, and "
                    "waited for up "
                    "to {}; round_trip includes that wait, and post_to_reply does not",
                    format_count(backlog.queued), format_count(sent, "message"),
                    format_time(backlog.longest_wait_ns)));
  }
  if (backlog.unsent > 0 && backlog.overdue_ns == 0) {
    result.warn(fmt::format(
        "{} fell due but could not be sent, and would have had the longest waits; lower --rate",
        format_count(backlog.unsent, "message")));
  }
}

}  // namespace rdmascope::benchmarks::latency
