#include "benchmarks/connect/connect.h"

#include "benchmarks/connect/options.h"

namespace rdmascope::benchmarks::connect {
namespace {

Needs needs_of(const Json& parameters) {
  // With the kernel's part: an id or a socket, and a QP with its queues.
  constexpr uint64_t kIdBytes = 4 * kKiB;
  constexpr uint64_t kQpBytes = 32 * kKiB;
  constexpr uint64_t kRequestBytes = 256;
  const auto options = options::from_json<Options>(parameters);
  const uint64_t held = options.most_at_once() + options.standing;
  const uint64_t each =
      kIdBytes + (options.has_real_qps() ? kQpBytes + options.queue_depth * kRequestBytes : 0);
  return {.memory_bytes = held * each + 4 * kMiB * options.common.threads,
          .connections = held,
          .threads = options.common.threads,
          .duration = options.duration.value_or(0s) + options.hold.value_or(0s)};
}

// Each point would write over the last one's trace.
void refuse_traced_sweep(Job& job) {
  if (job.points.size() > 1 && job.points.front().contains("trace")) {
    throw usage_error("--trace holds one run, and this is a sweep", "trace one point at a time");
  }
}

}  // namespace

const Benchmark kBenchmark{
    .name = "connect",
    .summary = "connection set-up and tear-down, step by step",
    .example =
        "rdmascope connect node7 --connections 1000\n"
        "rdmascope connect node7 --window 1\n"
        "rdmascope connect node7 --rate max --limit 'p99<50ms'",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = [](const Json& parameters) { options::from_json<Options>(parameters).validate(); },
    .arrange = refuse_traced_sweep,
    .needs = needs_of,
    .run = run_client,
    .serve = run_server,
    .uses_rdma = uses_rdma};

}  // namespace rdmascope::benchmarks::connect
