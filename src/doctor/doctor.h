#pragma once

#include "flow/benchmark.h"

namespace rdmascope::doctor {

inline constexpr Metric kLargestMessageBytes{"largest_message_bytes", Unit::bytes};

inline const result::Declaration kDeclared{.metrics = {&kLargestMessageBytes}};

struct Options {
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    path.describe(table);
    common.describe(table);
  }
};

/// Checks this host and, if the session has a peer, the way to it. It measures nothing: its
/// findings are the result's `details.checks`, and those that failed are its errors too.
extern const Benchmark kBenchmark;

/// Completes the result of a run that ended before it had a control channel.
void diagnose_without_peer(result::Result& result);

}  // namespace rdmascope::doctor
