#pragma once

#include "run/benchmark.h"

// From opening the device to the first byte. The two ends' messages, in the order of a run:
//
//     both:    port {...}
//     server:  listener, or prepared for a join without rdma_cm
//     client:  trial                     server: ready
//     client:  qp {number}               server: qp {number}     unless through rdma_cm
//     client:  sent                      server: arrived
//     ... further trials ...
namespace rdmascope::benchmarks::startup {

extern const Benchmark kBenchmark;

void run_client(Session& session);
/// The server is warm throughout: only its QP is made on the client's clock, and a pooled one not.
void run_server(Session& session);

}  // namespace rdmascope::benchmarks::startup
