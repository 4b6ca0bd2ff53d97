#pragma once

#include "benchmarks/connect/options.h"
#include "run/session.h"

// The two ends' messages, in the order of a run:
//
//     both:    site {address, mtu, room}
//     client:  open {slots, ...}     server: listening {ports}     one listener for each shard
//     client:  dialed {established}  server: established
//     client:  close                 server: closing
//     client:  released              server: closed {result, traces}
//     client:  finish
//
// From open to closed is a round: the warm-up, a batch, a trial. The standing population is a
// round that stays open around the others.
namespace rdmascope::benchmarks::connect {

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
