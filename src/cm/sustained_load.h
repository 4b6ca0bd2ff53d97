#pragma once

#include <random>

#include "cm/policies.h"

namespace rdmascope::cm {

enum class Arrivals { even, poisson };

/// Connections that come and go. With a rate it is an open loop: each is due at its time, and its
/// latency counts from then, however late it starts. Without one, `window` are always in flight.
struct SustainedLoad {
  uint64_t start = 0;  // on the Clock, and the same for all shards
  double rate = 0;     // of all shards together
  Arrivals arrivals = Arrivals::even;
  size_t shard = 0;
  size_t shards = 1;
  /// It ends with whichever of these is given: this shard's connections, or the time.
  std::optional<uint64_t> connections;
  std::optional<Duration> duration;
  /// The most in flight; 0 for no limit but the dialer's slots.
  size_t window = 0;
  /// How long each stays established.
  Duration hold{};
  /// Once a connection is this late in starting, it and the rest count as failed.
  Duration longest_delay = 10s;

  /// The mean time between two of a shard's connections. It needs a rate.
  double gap_ns() const { return 1e9 * static_cast<double>(shards) / rate; }
};

/// The times at which one shard's connections are due. The same settings give the same times.
class DueTimes {
 public:
  explicit DueTimes(const SustainedLoad& load) : load_(load), random_(load.shard + 1) { draw(); }

  /// Nothing once the load is over. Without a rate, always now.
  std::optional<uint64_t> due(uint64_t now) const;
  void advance() {
    ++taken_;
    draw();
  }
  /// Ends it, and gives how many were still to come; an estimate for Poisson arrivals.
  uint64_t drop_rest();
  /// Passes over those that were due before `now`, and gives their number.
  uint64_t drop_until(uint64_t now);
  /// How many are due by `now`; an estimate for Poisson arrivals.
  uint64_t overdue(uint64_t now) const;

 private:
  void draw();
  uint64_t count_until(double offset_ns) const;
  uint64_t count_rest() const;

  SustainedLoad load_;
  uint64_t taken_ = 0;
  double offset_ns_ = 0;
  bool is_dropped_ = false;
  std::mt19937_64 random_;
};

/// Returns when every connection has been made, held, disconnected and destroyed. However it
/// ends, it leaves its Lag in the dialer's recorder.
void dial_sustained(Dialer& dialer, const SustainedLoad& load, const Observer& observer = {});

}  // namespace rdmascope::cm
