#pragma once

#include "run/benchmark.h"

// From opening the device to the first byte. The two ends' messages, in the order of a run:
//
//     both:    site {port, address, ...}
//     client:  trial                     server: ready
//     client:  qp {number}               server: qp {number}     unless through rdma_cm
//     client:  sent                      server: arrived
//     ... further trials ...
namespace rdmascope::benchmarks::startup {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::startup
