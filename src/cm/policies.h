#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>

#include "cm/dialer.h"

// Which connection moves when. Each policy works on all of a dialer's slots.

namespace rdmascope::cm {

struct Observer {
  /// Before each phase, counted from 0; the last one sends the requests. Every shard makes the
  /// same calls whatever fails, so it can be a barrier.
  std::function<void(size_t phase)> before_phase;
  /// Now and then, with the number of connections that have moved since its last call.
  std::function<void(uint64_t moved)> progress;
};

/// Every connection through one step, then all through the next.
void dial_phased(Dialer& dialer, const Observer& observer = {});
/// Each connection straight through, `window` of them at a time.
void dial_windowed(Dialer& dialer, size_t window, const Observer& observer = {});

/// Disconnects what is established, `window` at a time (0: all at once), and awaits the events.
void disconnect_all(Dialer& dialer, size_t window = 0, const Observer& observer = {});
/// Destroys all QPs, then all ids.
void release_all(Dialer& dialer);

/// Throws the first of a shard's faults, for callers that need every connection.
inline void throw_first_fault(const StepRecorder& recorder) {
  if (!recorder.faults().empty()) throw Error(recorder.faults().front());
}

/// Advances a connection until it must wait.
void run_on(Dialer& dialer, size_t slot);
/// Why connections were not started once a dialer has given up.
Fault given_up_fault();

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
