#pragma once

#include "benchmarks/startup/options.h"
#include "flow/joining.h"

namespace rdmascope::benchmarks::startup {

/// All that one end must know for a trial, so that a fresh process can be handed it without asking
/// the device anything. Of its port it has only what a Route and the CM read.
struct TrialFacts {
  Json parameters = Json::object();
  ExchangedPorts ports;
  std::string device;
  uint8_t port_number = 0;
  bool is_iwarp = false;
  uint8_t link_layer = 0;
  uint8_t port_flags = 0;
  uint32_t gid_index = 0;
  std::optional<host::Address> address;
  std::optional<host::Address> listener;
  uint16_t listener_port = 0;
  FIELDS(parameters, ports, device, port_number, is_iwarp, link_layer, port_flags, gid_index,
         address, listener, listener_port)

  /// Exchanges the ports, and gives all but the listener.
  static TrialFacts agree(Session& session);
};

class TrialSetup {
 public:
  explicit TrialSetup(const TrialFacts& facts);

  const Options& options() const { return options_; }
  Join join() const { return options_.join.value_or(Join::cm); }
  const verbs::Endpoint& endpoint() const { return endpoint_; }
  uint32_t mtu_bytes() const { return ports_.mtu_bytes(options_.path); }

  /// For joining without rdma_cm.
  const ExchangedPorts& ports() const { return ports_; }
  datapath::Route route() const {
    return {endpoint_, ports_.own.port, ports_.remote.port, options_.path};
  }
  /// For rdma_cm.
  cm::LinkSettings link() const;
  host::Address listener() const;

 private:
  Options options_;
  ExchangedPorts ports_;
  verbs::Endpoint endpoint_;
  std::optional<host::Address> listener_;
};

}  // namespace rdmascope::benchmarks::startup
