#pragma once

#include "flow/benchmark.h"

// From opening the device to the first byte. The two ends' messages, in the order of a run:
//
//     both:    PortDescription
//     server:  its listener, or TrialReady for a join without rdma_cm
//     client:  TrialReady                server: TrialReady
//     client:  QpNumber                  server: QpNumber     unless through rdma_cm
//     client:  FirstMessage              server: FirstMessage, once it has arrived
//     ... further trials ...

struct TrialReady {
  MESSAGE("ready")
};

struct FirstMessage {
  MESSAGE("sent")
};

namespace rdmascope::benchmarks::startup {

extern const Benchmark kBenchmark;

void run_client(Session& session);
/// The server is warm throughout: only its QP is made on the client's clock, and a pooled one not.
void run_server(Session& session);

}  // namespace rdmascope::benchmarks::startup
