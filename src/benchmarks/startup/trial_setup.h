#pragma once

#include "benchmarks/startup/options.h"
#include "datapath/port_exchange.h"
#include "run/session.h"

namespace rdmascope::benchmarks::startup {

/// All that one end must know for a trial. It is JSON, so that a fresh process can be handed it
/// without asking the device anything: {parameters, own, remote, listener}.
class TrialSetup {
 public:
  explicit TrialSetup(const Json& description);

  /// Exchanges the ports, and gives all but the listener.
  static Json agree(Session& session);

  const Options& options() const { return options_; }
  Join join() const { return options_.join.value_or(Join::cm); }
  const verbs::Endpoint& endpoint() const { return endpoint_; }
  uint32_t mtu_bytes() const { return ports_.mtu_bytes(options_.path); }

  /// For joining without rdma_cm.
  const datapath::PortPair& ports() const { return ports_; }
  datapath::Route route() const {
    return {endpoint_, ports_.own_address(), ports_.remote_address(), options_.path};
  }
  /// For rdma_cm.
  cm::LinkSettings link() const;
  host::Address listener() const;

 private:
  Options options_;
  datapath::PortPair ports_;
  verbs::Endpoint endpoint_;
  std::optional<host::Address> listener_;
};

}  // namespace rdmascope::benchmarks::startup
