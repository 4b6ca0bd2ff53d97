#pragma once

#include <infiniband/verbs.h>

#include "base/units.h"
#include "memory/source.h"
#include "ports/common_options.h"
#include "profile/profiler.h"

namespace rdmascope::benchmarks::startup {

enum class Process { fresh, warm };
enum class Join { cm, manual, pool };

/// The first message is the number of its trial.
using TrialNumber = uint64_t;

/// For the READ that follows it on iWARP, whose answer arrives as a WRITE does.
constexpr unsigned kReadBackAccess = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

struct Options {
  std::optional<Process> process;
  std::optional<Join> join;
  uint32_t iterations = 10;
  uint64_t size = kMiB;
  uint32_t queue_depth = 128;
  memory::Options memory;
  profile::Options profile;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    table
        .choice("process", process, {"fresh", "warm"},
                "use a new process for each trial, or reuse one; both by default")
        .sweep();
    table
        .choice("join", join, {"cm", "manual", "pool"},
                "connect through rdma_cm, without it, or on a QP from a pool; all by default")
        .sweep();
    table
        .count("iterations", iterations, "the number of trials, after one that warms the server up")
        .range(1, 100'000);
    table.size("size", size, "the memory to register")
        .range(sizeof(TrialNumber), 1024 * kGiB)
        .sweep();
    table.count("queue-depth", queue_depth, "send and receive requests that the QP holds")
        .range(1, 65'536);
    memory.describe_place(table);
    profile.describe(table);
    path.describe(table);
    common.describe(table);
  }

  /// The first is not measured.
  uint64_t trials() const { return uint64_t{iterations} + 1; }
};

}  // namespace rdmascope::benchmarks::startup
