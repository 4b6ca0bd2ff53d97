#pragma once

#include "host/counters.h"
#include "host/facts.h"
#include "result/mesh.h"

namespace rdmascope::result {

// What a result holds beside its metrics and steps, as docs/results.md lists it.

/// By side, or in a mesh by port: how far each counter moved.
using CountersBySide = std::map<std::string, host::Counters>;

/// Some samples, in brief. Without any it has only the first two.
struct Times {
  uint64_t count = 0;
  uint64_t sum_ns = 0;
  std::optional<uint64_t> min_ns;
  std::optional<uint64_t> max_ns;
  std::optional<double> mean_ns;
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p99_ns;
  FIELDS(count, sum_ns, min_ns, max_ns, mean_ns, p50_ns, p99_ns)
};

/// The creations and destructions while `first` to `last` objects were alive.
struct PopulationBand {
  uint64_t first = 0;
  uint64_t last = 0;
  Times create;
  Times destroy;
  FIELDS(first, last, create, destroy)
};

/// Those of one thread: all, or those of the interval up to `end_ns`.
struct ThreadTimes {
  std::optional<uint64_t> thread;
  std::optional<uint64_t> end_ns;
  uint64_t iterations = 0;
  Times create;
  Times destroy;
  FIELDS(thread, end_ns, iterations, create, destroy)
};

/// What keeps more objects from being made.
struct Ceiling {
  std::string name;
  std::string cause;
  std::string remedy;
  FIELDS(name, cause, remedy)
};

/// The medians for one size of message.
struct CopyCosts {
  uint64_t size = 0;
  uint64_t copy_ns = 0;
  /// Registering and deregistering.
  uint64_t register_ns = 0;
  FIELDS(size, copy_ns, register_ns)
};

/// One trial of a search for the highest rate of connections. Without a connection it has no times.
struct RateTrial {
  uint64_t rate = 0;
  uint64_t completed = 0;
  uint64_t failed = 0;
  bool holds = false;
  std::optional<double> connections_per_second;
  std::optional<uint64_t> backlog_growth_ns;
  std::optional<double> limited_ns;
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p99_ns;
  std::optional<uint64_t> max_ns;
  FIELDS(rate, completed, failed, holds, connections_per_second, backlog_growth_ns, limited_ns,
         p50_ns, p99_ns, max_ns)
};

struct TraceSummary {
  uint64_t connections = 0;
  uint64_t clock_uncertainty_ns = 0;
  FIELDS(connections, clock_uncertainty_ns)
};

struct WaterfallItem {
  std::string name;
  double start_ns = 0;
  double mean_ns = 0;
  FIELDS(name, start_ns, mean_ns)
};

/// The messages that completed in each stretch of a bandwidth run.
struct MessageSeries {
  uint64_t interval_ns = 0;
  std::vector<uint64_t> messages;
  FIELDS(interval_ns, messages)
};

struct MixShare {
  std::string op;
  uint64_t size = 0;
  uint64_t messages = 0;
  FIELDS(op, size, messages)
};

/// The part of a bandwidth that went to one peer, or over one QP.
struct RateShare {
  std::optional<uint32_t> qp;
  std::optional<uint32_t> flow_label;
  std::optional<std::string> peer;
  std::optional<uint32_t> udp_source_port;
  uint64_t messages = 0;
  double bytes_per_second = 0;
  FIELDS(qp, flow_label, peer, udp_source_port, messages, bytes_per_second)
};

/// The round trips to one of several peers, or the gaps between arrivals there.
struct PeerTimes {
  std::string peer;
  uint64_t count = 0;
  double mean_ns = 0;
  uint64_t p50_ns = 0;
  uint64_t p99_ns = 0;
  uint64_t max_ns = 0;
  uint64_t place = 0;  // among the peers
  FIELDS(peer, count, mean_ns, p50_ns, p99_ns, max_ns, place)
};

/// One interval of a long run, or several in a row. It has rates only of time that was measured.
struct TimelineRow {
  uint64_t start_ns = 0;
  uint64_t length_ns = 0;
  uint64_t messages = 0;
  std::optional<uint64_t> measured_ns;
  std::optional<double> messages_per_second;
  std::optional<double> lowest_messages_per_second;
  /// Percentiles do not add up, so several intervals have the highest of theirs.
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p99_ns;
  std::optional<uint64_t> max_ns;
  /// Only those that show trouble.
  CountersBySide counters;
  SPARSE_FIELDS(start_ns, length_ns, messages, measured_ns, messages_per_second,
                lowest_messages_per_second, p50_ns, p99_ns, max_ns, counters)
};

struct Timeline {
  uint64_t intervals_in_a_row = 1;
  std::vector<TimelineRow> rows;
  FIELDS(intervals_in_a_row, rows)
};

/// A stall, or with the members after the third an outage.
struct Gap {
  std::string start;
  uint64_t start_ns = 0;
  uint64_t length_ns = 0;
  std::optional<uint64_t> down_ns;
  std::optional<uint64_t> reconnect_ns;
  std::optional<std::string> side;
  std::optional<std::string> error;
  std::optional<std::string> cause;
  FIELDS(start, start_ns, length_ns, down_ns, reconnect_ns, side, error, cause)
};

struct ProfiledFunction {
  std::string function;
  uint64_t samples = 0;
  FIELDS(function, samples)
};

struct ProfiledStep {
  std::string name;
  uint64_t samples = 0;
  std::vector<ProfiledFunction> top;
  std::optional<uint64_t> time_ns;
  std::optional<uint64_t> asleep_ns;
  std::optional<uint64_t> preempted_ns;
  FIELDS(name, samples, top, time_ns, asleep_ns, preempted_ns)
};

struct Profile {
  uint64_t period_ns = 0;
  bool has_kernel = false;
  std::vector<ProfiledStep> steps;
  std::optional<ProfiledStep> workers;
  /// Folded, each with its samples.
  std::vector<std::string> stacks;
  FIELDS(period_ns, has_kernel, steps, workers, stacks)
};

enum class Health { ok, warning, failed, skipped, unknown };
constexpr auto names_of(Health /*health*/) {
  return std::array{"ok", "warning", "failed", "skipped", "unknown"};
}
constexpr Health fallback_of(Health /*health*/) { return Health::unknown; }

/// One of doctor's checks.
struct Examination {
  std::string name;
  std::string side;
  Health status = Health::ok;
  std::string finding;
  std::string cause;
  std::string remedy;
  FIELDS(name, side, status, finding, cause, remedy)
};

struct PortResult;

struct Details {
  // These are large, and would be compiled wherever a result is copied.
  Details();
  Details(const Details& other);
  Details(Details&& other) noexcept;
  Details& operator=(const Details& other);
  Details& operator=(Details&& other) noexcept;
  ~Details();

  /// Why the result can neither pass nor fail.
  std::vector<std::string> doubts;

  // Of resource and registration.
  std::vector<PopulationBand> population;
  std::vector<ThreadTimes> threads;
  std::optional<std::vector<ThreadTimes>> intervals;
  std::optional<Ceiling> limit;
  std::optional<host::Counters> held;
  std::optional<host::Counters> leaked;
  std::vector<CopyCosts> sizes;
  // Of connect and startup.
  std::vector<RateTrial> curve;
  std::optional<TraceSummary> trace;
  std::vector<WaterfallItem> waterfall;
  std::optional<Profile> profile;
  // Of traffic.
  std::vector<uint64_t> qp_messages;
  std::optional<MessageSeries> series;
  std::vector<MixShare> mix;
  std::vector<RateShare> qps;
  std::vector<RateShare> peers;
  std::vector<PeerTimes> peer_times;  // a file has each as peer_N
  std::optional<Timeline> timeline;
  std::vector<Gap> stalls;
  std::vector<Gap> outages;
  std::optional<host::GpuFacts> client_gpu;
  std::optional<host::GpuFacts> server_gpu;
  std::map<std::string, host::GpuFacts> gpus;  // any others, by host and port
  // Of perftest's stand-ins.
  std::string peer;
  std::vector<uint64_t> round_trips_ns;
  // Of doctor.
  std::vector<Examination> checks;
  // Of several flows.
  std::vector<PortResult> ports;  // only a file has them
  std::vector<MeshEndpoint> endpoints;
  std::vector<MeshRail> rails;
  std::vector<MeshLeaf> leaves;
  std::optional<Matrix> matrix;
  std::vector<LaterRun> later_runs;
  std::vector<BoundTally> expectations;
  std::vector<Finding> culprits;
  SPARSE_FIELDS(doubts, population, threads, intervals, limit, held, leaked, sizes, curve, trace,
                waterfall, profile, qp_messages, series, mix, qps, peers, peer_times, timeline,
                stalls, outages, client_gpu, server_gpu, gpus, peer, round_trips_ns, checks,
                endpoints, rails, leaves, matrix, later_runs, expectations, culprits)
};

}  // namespace rdmascope::result
