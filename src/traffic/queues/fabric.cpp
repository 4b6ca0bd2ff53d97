#include "traffic/queues/fabric.h"

#include "traffic/device_limits.h"
#include "traffic/protocol.h"

namespace rdmascope::traffic {

Fabric::Fabric(Session& session, Plan& plan)
    : session_(session), plan_(plan), links_(session.peers().size()) {
  exchange_ports();
  if (session.endpoint().port.is_efa()) {
    plan.signal_every_send();
    plan.write_into(session.result().parameters);
  }
  device_.emplace(session.endpoint().port.device);
  pd_ = verbs::allocate_pd(device_->context());
}

void Fabric::exchange_ports() {
  const auto hear = [&](size_t peer) {
    const Json heard = session_.channel(peer).receive("port", session_.stop());
    links_[peer].port = verbs::PortAddress::from_json(heard.at("port"));
    if (heard.at("is_pinned").get<bool>()) peer_is_pinned_ = true;
    return heard.at("place").get<uint32_t>();
  };
  // The client speaks first, so that the server can choose a GID of the same family.
  const bool is_server = session_.side() == Side::server;
  if (is_server) place_ = hear(0);
  own_port_ =
      verbs::PortAddress::of(session_.endpoint(is_server ? links_[0].port.family() : AF_INET));
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    session_.channel(peer).send("port", {{"port", own_port_.to_json()},
                                         {"place", peer},
                                         {"is_pinned", !plan_.asked.common.cpus.empty()}});
    if (!is_server) hear(peer);
  }
}

void Fabric::join() {
  const verbs::Port& port = session_.endpoint().port;
  const Join how = plan_.asked.join.value_or(port.is_iwarp ? Join::cm : Join::manual);
  Json& parameters = session_.result().parameters;
  parameters["join"] = how == Join::cm ? "cm" : "manual";

  // A server waits until its client has found nothing to refuse, so that only one of them does.
  if (session_.side() == Side::server) session_.channel().receive("fit", session_.stop());
  uint32_t mtu = own_port_.mtu_bytes;
  for (const Link& link : links_) mtu = plan_.asked.path.agree_mtu(mtu, link.port.mtu_bytes);
  parameters["mtu"] = mtu;
  require_abilities(plan_, session_.side(), *device_, port, mtu);
  make_stations();
  exchange_lanes();
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    how == Join::cm ? join_through_cm(peer) : join_by_hand(peer);
  }
  for (const Peer& peer : session_.peers()) peer.channel->barrier("joined", session_.stop());
}

void Fabric::hang_up() {
  for (const auto& link : cm_links_) link->hang_up();
}

void Fabric::make_stations() {
  const Side side = session_.side();
  const uint32_t inline_bytes = settle_inline(plan_, side, *pd_);
  session_.result().parameters["inline"] = inline_bytes;
  const uint64_t most_lanes = host::share_of(plan_.qps, 0, plan_.threads) * links_.size();
  const uint64_t buffers = (plan_.posts(side) ? 1 : 0) + (plan_.is_target(side) ? 1 : 0);
  host::require_memory(plan_.buffer_bytes(most_lanes), buffers * plan_.threads, plan_.asked.memory);
  if (side == Side::client) {
    for (const Peer& peer : session_.peers()) peer.channel->send("fit");
  }

  session_.progress().begin("making the buffers and queues");
  const Station::Setting setting{plan_, side,         links_.size(),  *device_,
                                 *pd_,  inline_bytes, session_.stop()};
  stations_.resize(plan_.threads);
  host::run_threads(plan_.threads, session_.placement(), session_.stop(), [&](size_t thread) {
    stations_[thread] = std::make_unique<Station>(setting, thread);
  });
}

Lane& Fabric::lane(size_t peer, size_t index) const {
  return station(index % plan_.threads).lanes()[index / plan_.threads * links_.size() + peer];
}

void Fabric::exchange_lanes() {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    std::vector<uint64_t> numbers;
    std::vector<uint64_t> addresses;
    std::vector<uint64_t> keys;
    for (size_t index = 0; index < plan_.qps; ++index) {
      numbers.push_back(lane(peer, index).qp->qp_num);
      keys.push_back(station(index % plan_.threads).remote_key());
      addresses.push_back(remote_access() == 0 ? 0 : lane(peer, index).target.address(0));
    }
    session_.channel(peer).send("lanes",
                                {{"numbers", numbers}, {"addresses", addresses}, {"keys", keys}});
  }
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    const Json heard = session_.channel(peer).receive("lanes", session_.stop());
    const auto numbers = read_numbers(heard.at("numbers"), plan_.qps);
    const auto addresses = read_numbers(heard.at("addresses"), plan_.qps);
    const auto keys = read_numbers(heard.at("keys"), plan_.qps);
    for (size_t index = 0; index < plan_.qps; ++index) {
      links_[peer].destinations.push_back({static_cast<uint32_t>(numbers[index]), addresses[index],
                                           static_cast<uint32_t>(keys[index])});
    }
  }
}

unsigned Fabric::remote_access() const {
  return plan_.is_target(session_.side()) ? plan_.remote_access() : 0;
}

verbs::Route Fabric::route_to(size_t peer) {
  if (session_.side() == Side::server) session_.require_reachable(links_[peer].port.gid);
  return {session_.endpoint(), own_port_, links_[peer].port, plan_.asked.path};
}

void Fabric::join_by_hand(size_t peer) {
  const verbs::Route route = route_to(peer);
  for (size_t index = 0; index < plan_.qps; ++index) {
    session_.stop().check();
    route.join(*lane(peer, index).qp, links_[peer].destinations[index].qp_number, remote_access());
  }
  if (plan_.is_datagram()) links_[peer].ah = route.create_ah(*pd_);
  aim_lanes(peer, verbs::kDatagramKey);
}

void Fabric::join_through_cm(size_t peer) {
  Link& link = links_[peer];
  cm::LinkSettings settings = link_settings(session_, plan_.asked.path);
  settings.port_space = plan_.is_datagram() ? RDMA_PS_UDP : RDMA_PS_TCP;
  settings.path.mtu = plan_.asked.path.agree_mtu(own_port_.mtu_bytes, link.port.mtu_bytes);
  settings.remote_access = remote_access();
  settings.read_depth = std::min(own_port_.read_depth, link.port.read_depth);
  std::vector<ibv_qp*> qps;
  for (size_t index = 0; index < plan_.qps; ++index) qps.push_back(lane(peer, index).qp.get());
  cm_links_.push_back(std::make_unique<CmLink>(session_, peer, std::move(qps), settings));
  if (plan_.is_datagram()) link.ah = route_to(peer).create_ah(*pd_);
  aim_lanes(peer, RDMA_UDP_QKEY);
}

void Fabric::aim_lanes(size_t peer, uint32_t qkey) {
  for (size_t index = 0; index < plan_.qps; ++index) {
    session_.stop().check();
    Destination& destination = links_[peer].destinations[index];
    destination.ah = links_[peer].ah.get();
    destination.qkey = qkey;
    station(index % plan_.threads).start_receiving(lane(peer, index));
    station(index % plan_.threads).aim(lane(peer, index), destination);
  }
}

}  // namespace rdmascope::traffic
