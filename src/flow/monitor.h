#pragma once

#include "base/clock.h"
#include "flow/interval_reader.h"
#include "flow/progress.h"
#include "flow/run.h"
#include "result/details.h"

namespace rdmascope {

/// The options of a run that is watched while it lasts. Its benchmark describes them.
struct LongRunOptions {
  std::optional<Duration> interval_ns;
  bool keep_going = false;
  /// Under --keep-going.
  Duration duration_ns = 1s;
  FIELDS(interval_ns, keep_going, duration_ns)
};

/// A server's report of one interval, which goes to the client as an aside.
struct ServerInterval {
  uint64_t messages = 0;
  uint64_t measured_ns = 0;
  host::Counters counters;
  SPARSE_FIELDS(messages, measured_ns, counters)
};

// What a long run keeps of its time has a bound, however long the run.

/// Adds an interval. When the timeline outgrows its rows, each comes to hold twice as many.
class TimelineWriter {
 public:
  static constexpr size_t kMostRows = 720;

  void add(const result::TimelineRow& interval);
  const result::Timeline& timeline() const { return timeline_; }

 private:
  result::Timeline timeline_;
  uint64_t in_last_row_ = 0;
};

/// Outages or stalls. It counts them all, and lists the longest.
struct Gaps {
  static constexpr size_t kMostListed = 200;

  void add(result::Gap gap);
  uint64_t longest_ns() const;

  std::vector<result::Gap> listed;
  uint64_t count = 0;
};

/// Follows one point on its client, through every connection that it takes. It announces each
/// interval, and keeps the timeline, the outages and the stalls.
class Monitor {
 public:
  struct Traffic {
    std::shared_ptr<WorkerCounts> counts;
    const verbs::Port& port;
    /// Its `op` and `size`, or its `mix`.
    Interval subject;
    size_t peers = 1;
    /// None for round trips.
    std::optional<double> message_bytes;
    /// Some of the messages that count are known only there.
    bool counts_at_server = false;
    /// All the time that it is to measure; 0 if it ends by count.
    Duration planned{};
  };

  Monitor(std::string_view benchmark, const LongRunOptions& options, Progress& progress);

  const LongRunOptions& options() const { return options_; }
  IntervalReader& reader() { return reader_; }
  bool has_started() const { return reader_.start() != 0; }
  /// Of --duration, by the wall clock.
  Duration time_left() const;
  /// With which a server's intervals end when this end's do.
  IntervalReader::Schedule schedule_for_server() const;

  /// The two ends have agreed on ports that reach each other, which they began to do at `start`.
  /// What that takes at its quickest is part of connecting, and the rest was a wait for the path.
  void note_path(uint64_t start) {
    const uint64_t now = Clock::now();
    quickest_agreement_ns_ = std::min(quickest_agreement_ns_, now - start);
    path_found_ = now - quickest_agreement_ns_;
  }
  /// Just before a connection's first measured message. It ends any outage.
  void follow(const Traffic& traffic);
  /// After its last pass. What fails later is no outage.
  void finish_traffic() { has_finished_traffic_ = true; }
  bool has_finished_traffic() const { return has_finished_traffic_; }
  /// Any thread may call it.
  void add_report(size_t peer, const ServerInterval& report);
  /// A connection has failed, or could not be made.
  void note_failure(const Fault& fault);
  bool is_down() const;

  /// Ends the last interval, and any outage.
  void write_into(result::Result& result);

 private:
  struct Reported {
    uint64_t reports = 0;
    uint64_t messages = 0;
    uint64_t measured_ns = 0;
  };

  void take(const IntervalReader::Sample& sample);
  Interval interval_of(const IntervalReader::Sample& sample);
  void add_stalls(const IntervalReader::Sample& sample);
  result::Gap gap_between(uint64_t start, uint64_t end) const;
  result::Gap end_outage(bool is_connected);

  const std::string benchmark_;
  const LongRunOptions options_;
  const Duration period_;
  Progress& progress_;
  uint64_t quickest_agreement_ns_ = UINT64_MAX;
  uint64_t path_found_ = 0;
  uint64_t connected_ = 0;
  bool has_finished_traffic_ = false;

  mutable std::mutex mutex_;  // guards those below
  std::condition_variable reported_one_;
  Interval subject_;
  std::optional<double> message_bytes_;
  bool counts_at_server_ = false;
  std::vector<Reported> reported_;
  host::Counters servers_counters_;
  /// The one that lasts, and its start by the Clock.
  std::optional<std::pair<Fault, uint64_t>> outage_;
  TimelineWriter timeline_;
  Gaps outages_;
  Gaps stalls_;
  IntervalReader reader_;
};

/// TCP tries ever more rarely, so only a new connection finds a path as soon as it is back.
constexpr Duration kRedialTime = 500ms;

/// One connection's worth of a point. After a failure it must reach its servers anew.
using Attempt =
    std::function<RunResult(const Json& point, RunContext context, bool follows_failure)>;

/// Measures a point as its --interval and --keep-going ask: under a Monitor, and through as many
/// attempts as its --duration has time for.
RunResult measure_long_run(const Benchmark& benchmark, const Json& point, RunContext context,
                           const Attempt& attempt);

}  // namespace rdmascope
