#pragma once

#include "benchmarks/connect/options.h"
#include "cm/step_recorder.h"

namespace rdmascope::benchmarks::connect {

/// Connections in one trace. More would be too large for a viewer.
constexpr uint64_t kMostTraced = 20'000;

constexpr size_t traced_by_each(uint64_t traced, size_t shards) {
  return (traced + shards - 1) / shards;
}

/// The server's clock against the client's.
struct ClockAlignment {
  int64_t server_ahead_ns = 0;
  /// Half of the quickest of several round trips: the server read its clock somewhere within it.
  uint64_t uncertainty_ns = 0;
  uint64_t taken_at = 0;
};

ClockAlignment align_clocks(Session& session);

/// A server's trace, for the control channel.
ServerTrace flattened(const cm::Trace& trace);

/// Both ends' steps as a Chrome trace: a process for each end, and a track for each connection.
class TraceFile {
 public:
  /// Aligns the clocks.
  explicit TraceFile(Session& session) : session_(session), before_(align_clocks(session)) {}

  /// How many more connections it takes.
  uint64_t room() const { return kMostTraced - std::min(kMostTraced, connections_); }
  /// One shard's trace from each end. The server's is empty if it never came.
  void add(const cm::Trace& client, const ServerTrace& server);
  /// Aligns the clocks again, if the server still answers, so that their drift is known too.
  void write(const std::string& path, bool server_answers);

 private:
  /// Its `connection` counts through the whole trace, and names its track.
  struct Slice : cm::Trace::Slice {
    bool is_server;
  };

  Session& session_;
  ClockAlignment before_;
  uint64_t connections_ = 0;
  std::vector<Slice> slices_;
};

}  // namespace rdmascope::benchmarks::connect
