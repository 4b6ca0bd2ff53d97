#pragma once

#include "cm/link.h"
#include "cm/policies.h"
#include "flow/session.h"
#include "ports/common_options.h"
#include "profile/profiler.h"

// The two ends' messages, in the order of a run:
//
//     both:    ConnectEnd
//     client:  OpenRound       server: RoundListens     one listener for each shard
//     client:  RoundDialled    server: RoundEstablished
//     client:  CloseRound      server: CloseRound
//     client:  RoundReleased   server: RoundClosed
//     client:  NoMoreRounds
//
// From open to closed is a round: the warm-up, a batch, a trial. The standing population is a
// round that stays open around the others.

namespace rdmascope::benchmarks::connect {

enum class Transport { rdma, tcp };

struct Options {
  std::optional<uint32_t> connections;
  std::optional<cm::QpMode> qp;
  Transport transport = Transport::rdma;
  std::optional<uint32_t> window;
  std::optional<uint64_t> rate;
  std::optional<Duration> duration;
  std::optional<cm::Arrivals> arrivals;
  std::optional<Duration> hold;
  uint32_t standing = 0;
  std::string limit;
  std::string trace;
  profile::Options profile;
  uint32_t warmup = 1;
  uint32_t backlog = 1024;
  uint32_t batch = 20'000;
  uint32_t queue_depth = 1;
  std::optional<Duration> mimic_delay;
  uint8_t private_data = 0;
  Duration resolve_timeout = 2s;
  uint32_t resolve_retries = 2;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    table
        .count("connections", connections,
               "the number of connections (default 1000, unless --duration is given)")
        .at_least(1)
        .sweep();
    table
        .choice("qp", qp, {"real", "none", "mimic"},
                "give each connection a real QP (the default), no QP, or a delay in its place")
        .sweep();
    table
        .choice("transport", transport, {"rdma", "tcp"}, "tcp is the baseline, and needs no device")
        .sweep();
    table
        .count("window", window,
               "keep N in flight, in place of phases; 1 gives one connection's own cost")
        .at_least(1)
        .sweep();
    table
        .count("rate", rate,
               "start N a second, however late the others are; max searches for the highest within "
               "--limit")
        .range(1, 100'000'000)
        .or_max()
        .sweep();
    table.duration("duration", duration, "connect and disconnect for this long")
        .at_least(nanoseconds(1ms));
    table.choice("arrivals", arrivals, {"even", "poisson"},
                 "how --rate spaces the connections (default even)");
    table.duration("hold", hold, "how long each connection stays up, under --rate or --duration");
    table.count("standing", standing, "hold N other connections open during the run")
        .range(0, 1'000'000)
        .sweep();
    table.text("limit", "LIMIT", limit, "what full_connect must stay under, such as 'p99<50ms'");
    table.text("trace", "FILE", trace, "write each connection's steps on both ends, for Perfetto")
        .local();
    profile.describe(table);
    table.count("warmup", warmup, "connections made and dropped before the clock starts")
        .range(0, 10'000);
    table.count("backlog", backlog, "each listener's backlog; the kernel caps it")
        .range(1, 1'000'000);
    table.count("batch", batch, "the most connections open at once; more are made in batches")
        .range(1, 1'000'000);
    table.count("queue-depth", queue_depth, "send and receive requests that a QP holds")
        .range(1, 65'536);
    table.duration("mimic-delay", mimic_delay,
                   "what --qp mimic waits for each QP operation; 100us by default");
    table.size("private-data", private_data, "bytes carried by each request and reply")
        .range(0, 56);
    table
        .duration("resolve-timeout", resolve_timeout,
                  "the timeout of each attempt to resolve an address or a route")
        .range(nanoseconds(1ms), nanoseconds(1h));
    table.count("resolve-retries", resolve_retries,
                "how often to retry resolving an address or a route");
    path.describe(table);
    common.describe(table);
  }

  /// Throws a usage error for options that do not go together.
  void validate() const;
  /// With the defaults that depend on other options filled in.
  Options in_force() const;

  bool is_rdma() const { return transport == Transport::rdma; }
  cm::QpMode qp_mode() const {
    return qp.value_or(is_rdma() ? cm::QpMode::real : cm::QpMode::none);
  }
  bool has_real_qps() const { return qp_mode() == cm::QpMode::real; }
  bool is_sustained() const { return rate || duration; }
  bool searches() const { return rate == options::kMax; }
  uint64_t connection_count() const { return connections.value_or(1000); }
  /// Not counting the standing ones.
  uint64_t most_at_once() const;
  cm::LinkSettings link() const;
};

struct OpenRound {
  uint64_t slots = 0;
  uint64_t shards = 0;
  bool is_sustained = false;
  bool is_measured = false;
  uint64_t traced = 0;
  MESSAGE("open", slots, shards, is_sustained, is_measured, traced)
};

struct RoundListens {
  std::vector<uint16_t> ports;
  MESSAGE("listening", ports)
};

struct RoundDialled {
  std::vector<uint64_t> established;
  MESSAGE("dialed", established)
};

struct RoundEstablished {
  MESSAGE("established")
};

struct CloseRound {
  MESSAGE("close")
};

struct RoundReleased {
  MESSAGE("released")
};

/// One shard's. A slice takes four numbers: its connection, its step, its start and its end.
struct ServerTrace {
  std::vector<uint16_t> client_ports;
  std::vector<uint64_t> slices;
  SPARSE_FIELDS(client_ports, slices)
};

struct RoundClosed {
  std::vector<result::Step> steps;
  std::vector<Fault> errors;
  std::vector<ServerTrace> traces;
  MESSAGE("closed", steps, errors, traces)
};

struct NoMoreRounds {
  MESSAGE("finish")
};

/// The addresses and limits that both ends have agreed on, as one end sees them.
struct Agreement {
  host::Address local;
  host::Address remote;
  /// How many connections both ends can hold at once, by their ports and file limits.
  uint64_t room = 0;
  cm::LinkSettings link;
};

inline bool uses_rdma(const Json& parameters) {
  return options::from_json<Options>(parameters).is_rdma();
}
Agreement agree(Session& session, const Options& options);

/// Touches the heap that this thread's connections will take. Its page faults are not RDMA's cost,
/// and a huge page's would be an outlier in whichever call met it.
void warm_heap(uint64_t connections);

}  // namespace rdmascope::benchmarks::connect
