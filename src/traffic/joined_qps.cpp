#include "traffic/joined_qps.h"

#include "datapath/device_limits.h"
#include "host/pci.h"
#include "memory/gpu_choice.h"

namespace rdmascope::traffic {

namespace {

using datapath::Destination;
using datapath::Join;
using datapath::QpGroup;
using datapath::QpState;

/// The client has found nothing to refuse.
struct WorkloadFits {
  MESSAGE("fit")
};

/// For each QP.
struct QpTargets {
  std::vector<uint32_t> numbers;
  std::vector<uint64_t> addresses;
  std::vector<uint32_t> keys;
  PcieLimit pcie_limit;
  verbs::Ece ece;
  MESSAGE("qps", numbers, addresses, keys, pcie_limit, ece)
};

/// From the server, once its first QP is ready.
struct SharedEce {
  verbs::Ece ece;
  MESSAGE("ece", ece)
};

struct RegionKeys {
  std::vector<uint32_t> keys;
  MESSAGE("keys", keys)
};

/// Where each QP's flow control reads its peer's count.
struct CountTargets {
  std::vector<std::pair<uint64_t, uint32_t>> addresses_and_keys;
  MESSAGE("counts", addresses_and_keys)
};

struct AllJoined {
  MESSAGE("joined")
};

struct QueuesInForce {
  std::string join;
  std::optional<uint32_t> mtu;
  std::string post;
  std::string ece;
  SPARSE_FIELDS(join, mtu, post, ece)
};

PcieLimit pcie_limit_of(Session& session, const memory::Options& memory) {
  const std::string& device = session.endpoint().port.device;
  const std::string port = host::pci_address_of(device);
  if (port.empty()) return {};
  const auto link = host::narrowest_of(
      memory.gpu == nullptr
          ? host::links_above(port)
          : memory::path_between(*memory.gpu, device, memory.gpu_registration).links);
  return link ? PcieLimit{link->current.ceiling(), link->text()} : PcieLimit();
}

}  // namespace

JoinedQps::JoinedQps(Session& session, datapath::Workload& work, result::Result& result)
    : session_(session), work_(work), result_(result), links_(session.peers().size()) {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    links_[peer].ports = exchange_ports(session, peer);
    peer_is_pinned_ |= links_[peer].ports.remote.is_pinned;
  }
  if (session.side() == Side::server) place_ = links_[0].ports.remote.place;
  const verbs::Port& port = session.endpoint().port;
  session.count_losses();
  device_ = session.kept_device();
  if (!device_) device_ = std::make_shared<datapath::OpenDevice>(port.device);
  fit_to_hardware();
  work.take_side(session.side());
  if (port.is_iwarp) work.use_flow_control();
}

void JoinedQps::fit_to_hardware() {
  const verbs::Port& port = session_.endpoint().port;
  const ExchangedPorts& first = links_[0].ports;
  // Each of several servers knows only its client's port.
  const PortDescription& clients = session_.side() == Side::client ? first.own : first.remote;
  datapath::Hardware hardware{&port.provider(), clients.cables, clients.has_writes};
  if (clients.peers == 1) {
    hardware.cables = std::max(first.own.cables, first.remote.cables);
    hardware.has_writes = first.own.has_writes && first.remote.has_writes;
  }
  try {
    work_ = {work_.asked, work_.mode, work_.threads, hardware};
  } catch (const Error& error) {
    throw unsupported_error(error.fault().message,
                            fmt::format("{} has no RC, so the run is over {}", port.device,
                                        datapath::default_transport_of(port.provider()).label),
                            "leave that option out");
  }
  settle_workload(work_, result_);
}

JoinedQps::~JoinedQps() {
  if (has_hung_up_ && !shape_.empty()) device_->leave(session_.side(), shape_, std::move(groups_));
}

void JoinedQps::join() {
  const verbs::Port& port = session_.endpoint().port;
  const Join how = work_.asked.join.value_or(port.is_iwarp ? Join::cm : Join::manual);
  result_.settle(QueuesInForce{.join = how == Join::cm ? "cm" : "manual"});

  // A server waits until its client has found nothing to refuse, so that only one of them does.
  if (session_.side() == Side::server) session_.channel().receive<WorkloadFits>(session_.stop());
  for (const PeerLink& link : links_) mtu_ = std::min(mtu_, link.ports.mtu_bytes(work_.asked.path));
  result_.settle(QueuesInForce{.mtu = mtu_});
  datapath::require_abilities(work_, session_.side(), device(), port, mtu_);
  make_groups(how);
  exchange_qps();
  if (work_.regions > 0 && work_.remote_access() != 0) exchange_keys();
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    how == Join::cm ? join_through_cm(peer) : join_without_cm(peer);
  }
  if (work_.has_flow_control) exchange_counts();
  report_ece();
  for (const Peer& peer : session_.peers()) peer.channel->exchange(AllJoined(), session_.stop());
}

void JoinedQps::hang_up() {
  for (const auto& link : cm_connections_) link->hang_up();
  has_hung_up_ = true;
}

// An earlier run must leave no trace: no valid pattern, and no key that its peer could still use.
bool JoinedQps::can_reuse_groups(Join how) const {
  return session_.kept_device() && how == Join::manual && work_.transport.is_reliable &&
         work_.transport.is_connected && !work_.asked.srq && !work_.asked.verify &&
         work_.regions == 0;
}

void JoinedQps::make_groups(Join how) {
  const verbs::Cq cover = verbs::cover_bad_queue_offset(device().context());
  const Side side = session_.side();
  datapath::settle_post(work_, side, pd(), session_.endpoint().port);
  result_.settle(QueuesInForce{.post = work_.is_built ? "builder" : "list"});
  if (can_reuse_groups(how)) {
    Json shape = result_.parameters;
    for (const char* differs_by_flow : {"peer_device", "cpus", "mtu", "flow_label"})
      shape.erase(differs_by_flow);
    shape_ = shape.dump();
    groups_ = device_->take(side, shape_);
  }
  if (groups_.by_thread.empty()) {
    groups_.inline_bytes = datapath::settle_inline(work_, side, pd());
    memory::require_memory(work_.buffer_bytes(0, links_.size()),
                           work_.buffers(side) * work_.threads, work_.asked.memory);
  }
  result_.parameters["inline"] = groups_.inline_bytes;
  datapath::require_even_ranges(work_, side, session_.endpoint().port, groups_.inline_bytes);
  if (side == Side::client) {
    for (const Peer& peer : session_.peers()) peer.channel->send(WorkloadFits());
  }

  const QpGroup::Setting setting{
      work_, side, links_.size(), device().limits(), pd(), groups_.inline_bytes, session_.stop()};
  groups_.by_thread.resize(work_.threads);
  host::run_threads(work_.threads, session_.placement(), session_.stop(), [&](size_t thread) {
    if (std::unique_ptr<QpGroup>& group = groups_.by_thread[thread]) {
      group->make_qps_anew(setting);
    } else {
      group = std::make_unique<QpGroup>(setting, thread);
    }
  });
}

QpState& JoinedQps::qp(size_t peer, size_t index) const {
  return group(index % work_.threads).qps()[index / work_.threads * links_.size() + peer];
}

void JoinedQps::exchange_qps() {
  const auto side = static_cast<size_t>(session_.side());
  pcie_limits_.at(side) = pcie_limit_of(session_, work_.asked.memory);
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    QpTargets own{.pcie_limit = pcie_limits_.at(side)};
    if (negotiates_ece()) own.ece = verbs::ece_of(*qp(peer, 0).handle);
    for (size_t index = 0; index < work_.qps; ++index) {
      own.numbers.push_back(qp(peer, index).handle->qp_num);
      own.keys.push_back(group(index % work_.threads).remote_key(qp(peer, index)));
      own.addresses.push_back(remote_access() == 0 ? 0 : qp(peer, index).target.address(0));
    }
    session_.channel(peer).send(own);
  }
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    const auto remote = session_.channel(peer).receive<QpTargets>(session_.stop());
    pcie_limits_.at(1 - side) = remote.pcie_limit;
    links_[peer].ece = remote.ece;
    wire::require_length(remote.numbers, work_.qps);
    wire::require_length(remote.addresses, work_.qps);
    wire::require_length(remote.keys, work_.qps);
    for (size_t index = 0; index < work_.qps; ++index)
      links_[peer].destinations.push_back(
          {remote.numbers[index], remote.addresses[index], remote.keys[index]});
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
        if (!own.empty()) {
          const auto part = own.subspan(done, count);
          session_.channel(peer).send(RegionKeys{{part.begin(), part.end()}});
        }
        if (!work_.posts(session_.side())) continue;
        const auto [keys] = session_.channel(peer).receive<RegionKeys>(session_.stop());
        wire::require_length(keys, count);
        peers.insert(peers.end(), keys.begin(), keys.end());
      }
      group(thread).take_peers_keys(peer, std::move(peers));
    }
  }
}

void JoinedQps::exchange_counts() {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    CountTargets own;
    for (size_t index = 0; index < work_.qps; ++index) {
      const Destination count = group(index % work_.threads).count_of(qp(peer, index));
      own.addresses_and_keys.emplace_back(count.address, count.key);
    }
    const auto [remote] = session_.channel(peer).exchange(own, session_.stop());
    wire::require_length(remote, work_.qps);
    for (size_t index = 0; index < work_.qps; ++index) {
      group(index % work_.threads)
          .start_flow_control(qp(peer, index),
                              {.address = remote[index].first, .key = remote[index].second});
    }
  }
}

unsigned JoinedQps::remote_access() const {
  return work_.is_target(session_.side()) ? work_.remote_access() : 0;
}

void JoinedQps::join_without_cm(size_t peer) {
  datapath::Route route = route_to(peer);
  route.limit_reads_in_flight(work_.asked.reads_in_flight.value_or(UINT8_MAX));
  const bool is_client = session_.side() == Side::client;
  verbs::Ece ece = links_[peer].ece;
  const bool both_offer = ece.options != 0 && verbs::ece_of(*qp(peer, 0).handle).options != 0;
  if (both_offer && is_client) ece = session_.channel(peer).receive<SharedEce>(session_.stop()).ece;
  for (uint32_t index = 0; index < work_.qps; ++index) {
    session_.stop().check();
    const std::optional<uint32_t> label = work_.flow_label_of(index);
    if (label) route.set_flow_label(*label);
    ibv_qp& own = *qp(peer, index).handle;
    route.to_init(own, remote_access());
    if (negotiates_ece()) verbs::adopt_ece(own, ece);
    route.to_ready_to_receive(own, links_[peer].destinations[index].qp_number);
    route.to_ready_to_send(own);
    if (index == 0 && both_offer && !is_client)
      session_.channel().send(SharedEce{verbs::ece_of(own)});
    if (index == 0 || label) links_[peer].ahs.push_back(route.create_ah(pd()));
  }
  aim_qps(peer, datapath::kDatagramKey);
}

void JoinedQps::report_ece() {
  bool is_on = negotiates_ece();
  for (size_t peer = 0; peer < links_.size(); ++peer)
    is_on &= verbs::ece_of(*qp(peer, 0).handle).options != 0;
  if (!is_on && work_.asked.ece == datapath::Ece::on && session_.side() == Side::client) {
    throw unsupported_error("the two ports agreed on no ECE",
                            "one of them, its driver or its rdma-core has none, or they share none",
                            "leave --ece out");
  }
  result_.settle(QueuesInForce{.ece = is_on ? "on" : "off"});
}

void JoinedQps::join_through_cm(size_t peer) {
  PeerLink& link = links_[peer];
  cm::LinkSettings settings = link_settings(session_, work_.asked.path);
  settings.negotiates_ece = negotiates_ece();
  settings.port_space = work_.transport.port_space;
  settings.path.mtu = link.ports.mtu_bytes(work_.asked.path);
  settings.remote_access = remote_access() | (work_.has_flow_control ? IBV_ACCESS_REMOTE_READ : 0);
  settings.read_depth = std::min({link.ports.own.port.read_depth, link.ports.remote.port.read_depth,
                                  work_.asked.reads_in_flight.value_or(UINT8_MAX)});
  std::vector<ibv_qp*> qps;
  for (size_t index = 0; index < work_.qps; ++index) qps.push_back(qp(peer, index).handle.get());
  cm_connections_.push_back(
      std::make_unique<CmConnections>(session_, peer, std::move(qps), settings));
  if (!work_.transport.is_connected) link.ahs.push_back(route_to(peer).create_ah(pd()));
  aim_qps(peer, RDMA_UDP_QKEY);
}

void JoinedQps::aim_qps(size_t peer, uint32_t qkey) {
  for (size_t index = 0; index < work_.qps; ++index) {
    session_.stop().check();
    Destination& destination = links_[peer].destinations[index];
    const std::vector<verbs::Ah>& ahs = links_[peer].ahs;
    if (!ahs.empty()) destination.ah = ahs[index % ahs.size()].get();
    destination.qkey = qkey;
    group(index % work_.threads).start_receiving(qp(peer, index));
    group(index % work_.threads).aim(qp(peer, index), destination);
  }
}

}  // namespace rdmascope::traffic
