#pragma once

#include "benchmarks/connect/options.h"
#include "flow/session.h"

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

struct ConnectEnd {
  std::string address;
  uint32_t mtu = 0;
  /// How many connections it can hold at once.
  uint64_t room = 0;
  MESSAGE("end", address, mtu, room)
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

bool uses_rdma(const Json& parameters);
Agreement agree(Session& session, const Options& options);

/// Touches the heap that this thread's connections will take. Its page faults are not RDMA's cost,
/// and a huge page's would be an outlier in whichever call met it.
void warm_heap(uint64_t connections);

}  // namespace rdmascope::benchmarks::connect
