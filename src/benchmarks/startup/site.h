#pragma once

#include "benchmarks/startup/options.h"
#include "cm/link.h"
#include "run/session.h"
#include "verbs/join.h"

namespace rdmascope::benchmarks::startup {

/// All that one end must know for a trial. It is JSON, so that a fresh process can be handed it
/// without asking the device anything: {parameters, own, remote}.
class Site {
 public:
  explicit Site(const Json& description);

  /// What this end tells the other.
  static Json describe_end(const verbs::Endpoint& endpoint, Join join);

  const Options& options() const { return options_; }
  Join join() const { return options_.join.value_or(Join::cm); }
  const verbs::Endpoint& endpoint() const { return endpoint_; }
  uint32_t mtu_bytes() const { return options_.path.agree_mtu(own_.mtu_bytes, remote_.mtu_bytes); }

  /// For joining by hand.
  const ibv_gid& remote_gid() const { return remote_.gid; }
  verbs::Route route() const { return {endpoint_, own_, remote_, options_.path}; }
  /// For rdma_cm.
  cm::LinkSettings link() const;
  host::Address listener() const;

 private:
  Options options_;
  verbs::PortAddress own_;
  verbs::PortAddress remote_;
  verbs::Endpoint endpoint_;
  std::optional<host::Address> listener_;
};

}  // namespace rdmascope::benchmarks::startup
