#include "datapath/joined_qps.h"

#include "datapath/device_limits.h"
#include "datapath/protocol.h"
#include "verbs/soft_iwarp.h"

namespace rdmascope::datapath {

JoinedQps::JoinedQps(RunEnd end, Workload& work, bool is_pinned, Json& parameters)
    : end_(std::move(end)), work_(work), parameters_(parameters), links_(end_.channels.size()) {
  work.take_side(end_.side);
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    const auto more = [&](const verbs::Endpoint& /*own*/) {
      return Json{{"place", peer}, {"is_pinned", is_pinned}};
    };
    links_[peer].ports = exchange_ports(end_, more, peer);
    if (links_[peer].ports.remote.at("is_pinned").get<bool>()) peer_is_pinned_ = true;
  }
  if (end_.side == Side::server) place_ = links_[0].ports.remote.at("place").get<uint32_t>();
  if (end_.endpoint().port.is_efa()) {
    work.signal_every_send();
    work.write_into(parameters);
  }
  if (end_.endpoint().port.is_iwarp) work.use_flow_control();
  device_ = end_.kept_device ? end_.kept_device
                             : std::make_shared<OpenDevice>(end_.endpoint().port.device);
}

JoinedQps::~JoinedQps() {
  if (has_hung_up_ && !shape_.is_null()) device_->leave(end_.side, shape_, std::move(groups_));
}

void JoinedQps::join(const host::Placement& placement, const Json& pcie_limit) {
  const verbs::Port& port = end_.endpoint().port;
  const Join how = work_.asked.join.value_or(port.is_iwarp ? Join::cm : Join::manual);
  parameters_["join"] = how == Join::cm ? "cm" : "manual";

  // A server waits until its client has found nothing to refuse, so that only one of them does.
  if (end_.side == Side::server) end_.channels[0]->receive("fit", end_.stop);
  uint32_t mtu = UINT32_MAX;
  for (const Link& link : links_) mtu = std::min(mtu, link.ports.mtu_bytes(work_.asked.path));
  parameters_["mtu"] = mtu;
  require_abilities(work_, end_.side, device(), port, mtu);
  make_groups(placement, how);
  exchange_qps(pcie_limit);
  if (work_.regions > 0 && work_.remote_access() != 0) exchange_keys();
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    how == Join::cm ? join_through_cm(peer) : join_without_cm(peer);
  }
  if (work_.has_flow_control) exchange_counts();
  for (control::Channel* channel : end_.channels) channel->barrier("joined", end_.stop);
}

void JoinedQps::hang_up(Duration round_trip) {
  groups_.in_flight = Deadline::after(round_trip);
  for (const auto& link : cm_connections_) link->hang_up();
  has_hung_up_ = true;
}

// An earlier run must leave no trace: no late packet, no posted receive and no valid pattern.
bool JoinedQps::can_reuse_groups(Join how) const {
  return end_.kept_device && how == Join::manual && work_.transport.is_reliable &&
         work_.transport.is_connected && !work_.asked.srq && !work_.asked.verify &&
         work_.regions == 0;
}

void JoinedQps::make_groups(const host::Placement& placement, Join how) {
  const verbs::Cq cover = verbs::cover_bad_queue_offset(device().context());
  const Side side = end_.side;
  settle_post(work_, side, pd(), end_.endpoint().port);
  parameters_["post"] = work_.is_built ? "builder" : "list";
  if (can_reuse_groups(how)) {
    shape_ = parameters_;
    for (const char* differs_by_flow : {"peer_device", "cpus", "mtu"})
      shape_.erase(differs_by_flow);
    groups_ = device_->take(side, shape_);
  }
  if (groups_.by_thread.empty()) {
    groups_.inline_bytes = settle_inline(work_, side, pd());
    memory::require_memory(work_.buffer_bytes(0, links_.size()),
                           work_.buffers(side) * work_.threads, work_.asked.memory);
  }
  parameters_["inline"] = groups_.inline_bytes;
  if (side == Side::client) {
    for (control::Channel* channel : end_.channels) channel->send("fit");
  }

  const QpGroup::Setting setting{
      work_, side, links_.size(), device().limits(), pd(), groups_.inline_bytes, end_.stop};
  groups_.by_thread.resize(work_.threads);
  host::run_threads(work_.threads, placement, end_.stop, [&](size_t thread) {
    if (std::unique_ptr<QpGroup>& group = groups_.by_thread[thread]) {
      group->reset(setting);
    } else {
      group = std::make_unique<QpGroup>(setting, thread);
    }
  });
}

QpState& JoinedQps::qp(size_t peer, size_t index) const {
  return group(index % work_.threads).qps()[index / work_.threads * links_.size() + peer];
}

// The message keeps the name under which released versions know it.
void JoinedQps::exchange_qps(const Json& pcie_limit) {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    std::vector<uint64_t> numbers;
    std::vector<uint64_t> addresses;
    std::vector<uint64_t> keys;
    for (size_t index = 0; index < work_.qps; ++index) {
      numbers.push_back(qp(peer, index).handle->qp_num);
      keys.push_back(group(index % work_.threads).remote_key());
      addresses.push_back(remote_access() == 0 ? 0 : qp(peer, index).target.address(0));
    }
    end_.channels[peer]->send("lanes", {{"numbers", numbers},
                                        {"addresses", addresses},
                                        {"keys", keys},
                                        {"pcie_limit", pcie_limit}});
  }
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    const Json heard = end_.channels[peer]->receive("lanes", end_.stop);
    peers_pcie_limit_ = heard.value("pcie_limit", Json());
    const auto numbers = read_numbers(heard.at("numbers"), work_.qps);
    const auto addresses = read_numbers(heard.at("addresses"), work_.qps);
    const auto keys = read_numbers(heard.at("keys"), work_.qps);
    for (size_t index = 0; index < work_.qps; ++index) {
      links_[peer].destinations.push_back({static_cast<uint32_t>(numbers[index]), addresses[index],
                                           static_cast<uint32_t>(keys[index])});
    }
  }
}

void JoinedQps::exchange_keys() {
  constexpr size_t kMostInAMessage = 32'768;
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    for (size_t thread = 0; thread < work_.threads; ++thread) {
      const std::span<const uint32_t> own = group(thread).remote_keys(peer);
      const size_t regions = work_.regions_of(thread);
      std::vector<uint32_t> peers;
      for (size_t done = 0; done < regions; done += kMostInAMessage) {
        const size_t count = std::min(kMostInAMessage, regions - done);
        if (!own.empty()) end_.channels[peer]->send("keys", {{"keys", own.subspan(done, count)}});
        if (!work_.posts(end_.side)) continue;
        const Json heard = end_.channels[peer]->receive("keys", end_.stop);
        for (const uint64_t key : read_numbers(heard.at("keys"), count))
          peers.push_back(static_cast<uint32_t>(key));
      }
      group(thread).take_peers_keys(peer, std::move(peers));
    }
  }
}

void JoinedQps::exchange_counts() {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    std::vector<uint64_t> addresses;
    std::vector<uint64_t> keys;
    for (size_t index = 0; index < work_.qps; ++index) {
      const Destination own = group(index % work_.threads).count_of(qp(peer, index));
      addresses.push_back(own.address);
      keys.push_back(own.key);
    }
    end_.channels[peer]->send("counts", {{"addresses", addresses}, {"keys", keys}});
    const Json heard = end_.channels[peer]->receive("counts", end_.stop);
    addresses = read_numbers(heard.at("addresses"), work_.qps);
    keys = read_numbers(heard.at("keys"), work_.qps);
    for (size_t index = 0; index < work_.qps; ++index) {
      group(index % work_.threads)
          .start_flow_control(qp(peer, index), {.address = addresses[index],
                                                .key = static_cast<uint32_t>(keys[index])});
    }
  }
}

unsigned JoinedQps::remote_access() const {
  return work_.is_target(end_.side) ? work_.remote_access() : 0;
}

void JoinedQps::join_without_cm(size_t peer) {
  Route route = route_to(peer);
  route.limit_reads_in_flight(work_.asked.reads_in_flight.value_or(UINT8_MAX));
  for (uint32_t index = 0; index < work_.qps; ++index) {
    end_.stop.check();
    const std::optional<uint32_t> label = work_.flow_label_of(index);
    if (label) route.set_flow_label(*label);
    route.join(*qp(peer, index).handle, links_[peer].destinations[index].qp_number,
               remote_access());
    if (!work_.transport.is_connected && (index == 0 || label))
      links_[peer].ahs.push_back(route.create_ah(pd()));
  }
  aim_qps(peer, kDatagramKey);
}

void JoinedQps::join_through_cm(size_t peer) {
  Link& link = links_[peer];
  cm::LinkSettings settings = link_settings(end_, work_.asked.path);
  settings.port_space = work_.transport.port_space;
  settings.path.mtu = link.ports.mtu_bytes(work_.asked.path);
  settings.remote_access = remote_access() | (work_.has_flow_control ? IBV_ACCESS_REMOTE_READ : 0);
  settings.read_depth =
      std::min({link.ports.own_address().read_depth, link.ports.remote_address().read_depth,
                work_.asked.reads_in_flight.value_or(UINT8_MAX)});
  std::vector<ibv_qp*> qps;
  for (size_t index = 0; index < work_.qps; ++index) qps.push_back(qp(peer, index).handle.get());
  cm_connections_.push_back(std::make_unique<CmConnections>(end_, peer, std::move(qps), settings));
  if (!work_.transport.is_connected) link.ahs.push_back(route_to(peer).create_ah(pd()));
  aim_qps(peer, RDMA_UDP_QKEY);
}

void JoinedQps::aim_qps(size_t peer, uint32_t qkey) {
  for (size_t index = 0; index < work_.qps; ++index) {
    end_.stop.check();
    Destination& destination = links_[peer].destinations[index];
    const std::vector<verbs::Ah>& ahs = links_[peer].ahs;
    if (!ahs.empty()) destination.ah = ahs[index % ahs.size()].get();
    destination.qkey = qkey;
    group(index % work_.threads).start_receiving(qp(peer, index));
    group(index % work_.threads).aim(qp(peer, index), destination);
  }
}

}  // namespace rdmascope::datapath
