#pragma once

#include "base/units.h"
#include "datapath/region.h"
#include "datapath/route.h"
#include "datapath/single_request.h"

namespace rdmascope::doctor {

/// One end of a pair of QPs joined without rdma_cm. The client writes to the server's buffer and
/// reads it back, which tries both directions of the path. A loss ends the QP, so each try takes a
/// new one.
class Probe {
 public:
  static constexpr size_t kLargestMessage = 4 * kKiB;

  /// `is_target`: the peer may write and read its buffer.
  Probe(const std::string& device, bool is_target, const Stop& stop);

  /// What the other end's join() takes.
  Json describe() const;
  void join(const Json& remote, const datapath::Route& route);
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
