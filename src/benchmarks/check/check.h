#pragma once

#include <deque>

#include "datapath/loops/message_exchange.h"
#include "flow/benchmark.h"

// A run of `check`:
//
//     both: port {...}                server: listener, for each shard
//     ... the connections ...         client: dialled {is_up}
//     ... the messages ...            server: exchanged {passed, messages, corrupt}
//     ... the disconnects ...         client: hung up
namespace rdmascope::benchmarks::check {

using datapath::MessageExchange;

extern const Benchmark kBenchmark;

struct Dialled {
  /// A character for each connection, '1' or '0', so that a million fit one message.
  std::string is_up;
  MESSAGE("dialled", is_up)
};

struct AllConnected {
  MESSAGE("connected")
};

/// The server's part of the exchange.
struct Exchanged {
  std::string passed;  // as `is_up`
  uint64_t messages = 0;
  uint64_t corrupt = 0;
  MESSAGE("exchanged", passed, messages, corrupt)
};

struct HungUp {
  std::vector<uint64_t> ended;  // by shard
  MESSAGE("hung up", ended)
};

struct CheckOptions {
  uint32_t connections = 1;
  uint64_t messages = 10;
  uint32_t size = 100;
  bool migrate = false;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table);
  size_t shards() const { return std::min(connections, common.threads); }
  MessageExchange::Shape shape_of(size_t shard, Side side) const;
};

/// What the two ends of a check have in common.
class CheckEnd {
 protected:
  /// Chooses the port, and agrees on the MTU.
  explicit CheckEnd(Session& session);

  void on_each_shard(const std::function<void(size_t)>& work);
  void exchange_messages();
  /// Adds this end's failed completions and its damage to the result.
  void report_exchanges();
  /// It has counted every message that this end received.
  datapath::Verifier verified() const;

  Session& session_;

  const CheckOptions options_;
  cm::LinkSettings settings_;
  std::deque<MessageExchange> exchanges_;
};

void run_check(Session& session);
void serve_check(Session& session);

}  // namespace rdmascope::benchmarks::check
