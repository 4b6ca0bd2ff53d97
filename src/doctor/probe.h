#pragma once

#include "base/units.h"
#include "datapath/region.h"
#include "datapath/route.h"
#include "datapath/single_request.h"

namespace rdmascope::doctor {

/// One end of a pair of QPs. The client writes to the server's buffer and
/// reads it back, which tries both directions of the path. A loss ends the QP, so each try takes a
/// new one.
class Probe {
 public:
  /// More than a jumbo frame.
  static constexpr size_t kLargestMessage = 16 * kKiB;
  static constexpr unsigned kTargetAccess = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

  /// `is_target`: the peer may write and read its buffer.
  Probe(const verbs::Port& port, bool is_target, const Stop& stop);

  /// What the other end's join() or aim() takes.
  Json describe() const;
  void join(const Json& remote, const datapath::Route& route);
  /// In place of join(), where rdma_cm joins qp().
  void aim(const Json& remote);
  ibv_qp& qp() const { return *qp_; }
  /// How long `bytes` took to go and come back. Throws if they did not, or came back changed.
  Duration echo(size_t bytes, Duration longest_wait);

 private:
  void transfer(datapath::Operation operation, size_t offset, size_t bytes, Duration longest_wait);

  const Stop& stop_;
  const unsigned remote_access_;

  verbs::Device device_;
  verbs::Pd pd_;
  datapath::Region region_;
  datapath::CompletionQueues completions_;
  verbs::Qp qp_;
  datapath::Destination destination_;
};

}  // namespace rdmascope::doctor
