#include "benchmarks/startup/trial_setup.h"

#include "run/run_end.h"

namespace rdmascope::benchmarks::startup {
namespace {

// Only what a Route and the CM read.
verbs::Endpoint endpoint_from(const Json& end) {
  verbs::Endpoint endpoint{.port = {.device = end.at("device"),
                                    .number = end.at("port_number"),
                                    .is_iwarp = end.at("is_iwarp")},
                           .gid = {.index = end.at("gid_index")}};
  endpoint.port.attributes.link_layer = end.at("link_layer");
  endpoint.port.attributes.flags = end.at("port_flags");
  if (const auto address = host::Address::parse(end.value("address", ""))) {
    endpoint.address = address->on_interface(host::interface_of(*address));
  }
  return endpoint;
}

}  // namespace

TrialSetup::TrialSetup(const Json& description)
    : options_(options::from_json<Options>(description.at("parameters"))),
      ports_{description.at("own"), description.at("remote")},
      endpoint_(endpoint_from(ports_.own)) {
  if (const auto address = host::Address::parse(description.value("listener", ""))) {
    listener_ = address->with_port(description.at("listener_port"));
  }
}

Json TrialSetup::agree(Session& session) {
  const auto ports = exchange_ports(end_of(session), [&](const verbs::Endpoint& endpoint) {
    Json end{{"device", endpoint.port.device},
             {"port_number", endpoint.port.number},
             {"is_iwarp", endpoint.port.is_iwarp},
             {"link_layer", endpoint.port.attributes.link_layer},
             {"port_flags", endpoint.port.attributes.flags},
             {"gid_index", endpoint.gid.index}};
    if (session.options<Options>().join == Join::cm) end["address"] = endpoint.cm_address().host();
    return end;
  });
  return {
      {"parameters", session.result().parameters}, {"own", ports.own}, {"remote", ports.remote}};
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
