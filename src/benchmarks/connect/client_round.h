#pragma once

#include <deque>

#include "benchmarks/connect/agreement.h"
#include "benchmarks/connect/trace.h"

namespace rdmascope::benchmarks::connect {

struct RoundSettings {
  /// How many connections it can hold; unless it is a sustained load, also how many it makes.
  uint64_t slots = 0;
  /// Of all shards together; 0 runs in phases.
  size_t window = 0;
  /// Its counts are those of all shards together.
  std::optional<cm::SustainedLoad> load;
  /// Null for no trace.
  TraceFile* trace = nullptr;
  /// Called when all is set up, just before the first connection.
  std::function<void()> before_start;
};

/// The client's side of one round. What it measures is added to `into` when it is destroyed, so a
/// round that is cut short counts too: its steps, its errors, its window (to elapsed_ns) and the
/// metrics completed, failed and resolve_retries.
class ClientRound {
 public:
  ClientRound(Session& session, const Options& options, const Agreement& agreed,
              RoundSettings round, result::Result& into);
  ClientRound(const ClientRound&) = delete;
  ClientRound& operator=(const ClientRound&) = delete;
  ~ClientRound();

  /// Makes the connections. False if one of them failed.
  bool open();
  /// Disconnects and destroys them, and collects the server's steps.
  void close();

 private:
  struct DialerShard {
    cm::IdleQps qps;
    std::unique_ptr<cm::Dialer> dialer;
  };

  void set_up(size_t shard, uint16_t port);
  void dial(size_t shard, host::Rendezvous& together);
  cm::SustainedLoad load_of(size_t shard) const;
  size_t window_of(size_t shard) const;
  void on_each_shard(const std::function<void(size_t)>& work);

  Session& session_;
  const Options& options_;
  const Agreement& agreed_;
  RoundSettings round_;
  result::Result& into_;
  std::deque<DialerShard> shards_;
  result::Result from_server_;
  Json server_traces_ = Json::array();
};

}  // namespace rdmascope::benchmarks::connect
