#pragma once

#include "base/units.h"
#include "verbs/completion_queues.h"
#include "verbs/join.h"

namespace rdmascope::doctor {

/// One end of a pair of QPs joined by hand. The client writes to the server's buffer and reads it
/// back, which tries both directions of the path. A loss ends the QP, so each try takes a new one.
class Probe {
 public:
  static constexpr size_t kLargestMessage = 4 * kKiB;

  /// `is_target`: the peer may write and read its buffer.
  Probe(const verbs::Endpoint& endpoint, bool is_target);

  /// What the other end's join() takes.
  Json describe() const;
  void join(const Json& remote, const verbs::PathOptions& path);
  /// How long `bytes` took to go and come back. Throws if they did not, or came back changed.
  Duration echo(size_t bytes, Duration patience, const Stop& stop);

 private:
  void transfer(ibv_wr_opcode opcode, size_t offset, size_t bytes, Duration patience,
                const Stop& stop);

  const verbs::Endpoint& endpoint_;
  const verbs::PortAddress address_;
  const unsigned remote_access_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(2 * kLargestMessage);
  verbs::Device device_;
  verbs::Pd pd_;
  verbs::Mr region_;
  verbs::CompletionQueues completions_;
  verbs::Qp qp_;
  uint64_t remote_buffer_ = 0;
  uint32_t remote_key_ = 0;
};

}  // namespace rdmascope::doctor
