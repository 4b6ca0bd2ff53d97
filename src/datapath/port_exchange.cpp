#include "datapath/port_exchange.h"

#include "datapath/protocol.h"

namespace rdmascope::datapath {

Json describe_port(const verbs::Endpoint& endpoint) {
  const PortAddress port = PortAddress::of(endpoint);
  const int family = endpoint.address ? endpoint.address->family() : port.family();
  Json described{{"port", port.to_json()}, {"is_ipv6", family == AF_INET6}};
  if (endpoint.address) described["ip_address"] = endpoint.address->host();
  return described;
}

int family_of(const Json& port) {
  const int of_gid = PortAddress::from_json(port.at("port")).family();
  return port.value("is_ipv6", of_gid == AF_INET6) ? AF_INET6 : AF_INET;
}

PortPair exchange_ports(const RunEnd& end, const MoreFields& more, size_t peer) {
  control::Channel& channel = *end.channels.at(peer);
  const bool is_server = end.side == Side::server;
  PortPair ports;
  if (is_server) ports.remote = channel.receive("port", end.stop);
  ports.own = describe_port(end.choose_endpoint(is_server ? family_of(ports.remote) : AF_INET));
  ports.own.update(more(end.endpoint()));
  channel.send("port", ports.own);
  if (!is_server) ports.remote = channel.receive("port", end.stop);
  if (end.endpoint().port.is_roce()) {
    end.note_peer(verbs::Gid{.value = ports.remote_address().gid}.address());
  } else if (const auto address = host::Address::parse(ports.remote.value("ip_address", ""))) {
    end.note_peer(*address);
  }
  return ports;
}

Route route_between(const RunEnd& end, const PortPair& ports, const verbs::PathOptions& path,
                    const Transport& transport) {
  const PortAddress remote = ports.remote_address();
  if (end.side == Side::server)
    end.require_reachable({remote.gid, remote.lid, transport.is_reliable});
  return {end.endpoint(), ports.own_address(), remote, path, transport};
}

void announce_listener(const RunEnd& end, const cm::Acceptor& acceptor) {
  const std::string host = end.endpoint().cm_address().host();
  // An interface's name means nothing on another host.
  end.channels.at(0)->send(
      "listener", {{"address", host.substr(0, host.find('%'))}, {"port", acceptor.port()}});
}

host::Address hear_listener(const RunEnd& end, size_t peer) {
  const Json heard = end.channels.at(peer)->receive("listener", end.stop);
  const auto address = host::Address::parse(heard.at("address").get<std::string>());
  if (!address) throw protocol_error("its listener has no address");
  return address->on_interface(host::interface_of(end.endpoint().cm_address()))
      .with_port(heard.at("port").get<uint16_t>());
}

cm::LinkSettings link_settings(const RunEnd& end, const verbs::PathOptions& path) {
  return {.path = path,
          .required_gid_index = end.required_gid_index,
          .min_rnr_timer = kNotReadyTimer,
          .timeout = end.timeout};
}

}  // namespace rdmascope::datapath
