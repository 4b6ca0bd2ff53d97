#include "benchmarks/startup/trial_setup.h"

namespace rdmascope::benchmarks::startup {

TrialFacts TrialFacts::agree(Session& session) {
  std::optional<host::Address> address;
  const ExchangedPorts ports = exchange_ports(session, 0, [&](const verbs::Endpoint& own) {
    if (session.options<Options>().join == Join::cm) address = own.cm_address();
  });
  const verbs::Port& port = session.endpoint().port;
  return {session.result().parameters,
          ports,
          port.device,
          port.number,
          port.is_iwarp,
          port.attributes.link_layer,
          port.attributes.flags,
          session.endpoint().gid.index,
          address};
}

TrialSetup::TrialSetup(const TrialFacts& facts)
    : options_(options::from_json<Options>(facts.parameters)),
      ports_(facts.ports),
      endpoint_{.port = {facts.device, facts.port_number, facts.is_iwarp},
                .gid = {.index = facts.gid_index}} {
  endpoint_.port.attributes.link_layer = facts.link_layer;
  endpoint_.port.attributes.flags = facts.port_flags;
  if (facts.address)
    endpoint_.address = facts.address->on_interface(host::interface_of(*facts.address));
  if (facts.listener) listener_ = facts.listener->with_port(facts.listener_port);
}

cm::LinkSettings TrialSetup::link() const {
  cm::LinkSettings link{.path = options_.path,
                        .required_gid_index = options_.common.port.gid_index,
                        .remote_access = endpoint_.port.is_iwarp ? kReadBackAccess : 0,
                        .timeout = options_.common.timeout};
  link.path.mtu = mtu_bytes();
  return link;
}

host::Address TrialSetup::listener() const {
  const host::Address local = endpoint_.cm_address();
  if (!listener_ || listener_->family() != local.family()) {
    throw Error({.message = "the two ends' addresses are not of one family",
                 .cause = "this end has " + local.host(),
                 .remedy = "give PEER, --bind and --gid-index all in IPv4, or all in IPv6"});
  }
  return *listener_;
}

}  // namespace rdmascope::benchmarks::startup
