#pragma once

#include "result/timeline.h"
#include "run/progress.h"
#include "run/sampler.h"

namespace rdmascope {

/// The options of a run that is watched while it lasts. Its benchmark describes them.
struct LongRunOptions {
  explicit LongRunOptions(const Json& point);

  std::optional<Duration> interval;
  bool keeps_going;
  /// Under --keep-going.
  Duration duration;
};

/// A server's report of one interval, as it goes to the client.
Json report_of(const Sampler::Sample& sample);

/// Follows one point on its client, through every connection that it takes. It announces each
/// interval, and keeps the timeline, the outages and the stalls.
class Monitor {
 public:
  struct Traffic {
    std::shared_ptr<WorkerCounts> counts;
    const verbs::Port& port;
    const Json& parameters;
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
  Sampler& sampler() { return sampler_; }
  bool has_started() const { return sampler_.start() != 0; }
  /// Of --duration, by the wall clock.
  Duration time_left() const;
  /// With which a server's intervals end when this end's do.
  Sampler::Schedule schedule_for_server() const;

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
  /// Takes a report_of(). Any thread may call it.
  void hear(size_t peer, const Json& report);
  /// A connection has failed, or could not be made.
  void note_failure(const Fault& fault);
  bool is_down() const;

  /// Ends the last interval, and any outage.
  void write_into(result::Result& result);

 private:
  struct Heard {
    uint64_t reports = 0;
    uint64_t messages = 0;
    uint64_t measured_ns = 0;
  };

  void take(const Sampler::Sample& sample);
  result::Interval interval_of(const Sampler::Sample& sample);
  Json notice_of(const Sampler::Sample& sample, const result::Interval& interval) const;
  void add_stalls(const Sampler::Sample& sample);
  Json describe_gap(uint64_t start, uint64_t end) const;
  Json end_outage(bool is_connected);

  const std::string benchmark_;
  const LongRunOptions options_;
  const Duration period_;
  Progress& progress_;
  uint64_t quickest_agreement_ns_ = UINT64_MAX;
  uint64_t path_found_ = 0;
  uint64_t connected_ = 0;
  bool has_finished_traffic_ = false;

  mutable std::mutex mutex_;  // guards those below
  std::condition_variable heard_one_;
  Json subject_;
  std::optional<double> message_bytes_;
  bool counts_at_server_ = false;
  std::vector<Heard> heard_;
  Json servers_counters_ = Json::object();
  /// The one that lasts, and its start by the Clock.
  std::optional<std::pair<Fault, uint64_t>> outage_;
  result::Timeline timeline_;
  result::Gaps outages_;
  result::Gaps stalls_;
  Sampler sampler_;
};

}  // namespace rdmascope
