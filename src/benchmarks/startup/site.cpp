#include "benchmarks/startup/site.h"

namespace rdmascope::benchmarks::startup {
namespace {

// Only what a Route and the CM read.
verbs::Endpoint endpoint_from(const Json& end) {
  verbs::Endpoint endpoint{.port = {.device = end.at("device"),
                                    .number = end.at("port"),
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

Site::Site(const Json& description)
    : options_(options::from_json<Options>(description.at("parameters"))),
      own_(verbs::PortAddress::from_json(description.at("own").at("port_address"))),
      remote_(verbs::PortAddress::from_json(description.at("remote").at("port_address"))),
      endpoint_(endpoint_from(description.at("own"))) {
  const Json& remote = description.at("remote");
  if (const auto address = host::Address::parse(remote.value("address", ""))) {
    listener_ = address->with_port(remote.value("listener_port", uint16_t{0}));
  }
}

Json Site::describe_end(const verbs::Endpoint& endpoint, Join join) {
  const verbs::PortAddress port_address = verbs::PortAddress::of(endpoint);
  Json end{{"device", endpoint.port.device},
           {"port", endpoint.port.number},
           {"is_iwarp", endpoint.port.is_iwarp},
           {"link_layer", endpoint.port.attributes.link_layer},
           {"port_flags", endpoint.port.attributes.flags},
           {"gid_index", endpoint.gid.index},
           {"port_address", port_address.to_json()},
           {"is_ipv6",
            (endpoint.address ? endpoint.address->family() : port_address.family()) == AF_INET6}};
  if (join == Join::cm) end["address"] = endpoint.cm_address().host();
  return end;
}

cm::LinkSettings Site::link() const {
  cm::LinkSettings link{.path = options_.path,
                        .required_gid_index = options_.common.port.gid_index,
                        .timeout = options_.common.timeout};
  link.path.mtu = mtu_bytes();
  return link;
}

host::Address Site::listener() const {
  const host::Address local = endpoint_.cm_address();
  if (!listener_ || listener_->family() != local.family()) {
    throw Error({.message = "the two ends' addresses are not of one family",
                 .cause = "this end has " + local.host(),
                 .remedy = "give PEER, --bind and --gid-index all in IPv4, or all in IPv6"});
  }
  return listener_->on_interface(host::interface_of(local));
}

}  // namespace rdmascope::benchmarks::startup
