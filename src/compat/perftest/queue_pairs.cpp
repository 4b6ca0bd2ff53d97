#include "compat/perftest/queue_pairs.h"

#include "datapath/device_limits.h"
#include "datapath/single_request.h"
#include "verbs/queue_pair.h"

namespace rdmascope::compat::perftest {
namespace {

using datapath::QpState;

constexpr uint32_t kQueueKey = 0x1111'1111;
constexpr uint32_t kGreetingBytes = 4;

Setup setup_of(const Test& test, Session& session, uint32_t mtu_bytes) {
  const verbs::Endpoint& endpoint = session.endpoint();
  const verbs::Port& port = endpoint.port;
  Setup setup{.device = port.device,
              .is_iwarp = port.is_iwarp,
              .is_ethernet = port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
              .mtu_bytes = mtu_bytes};
  if (port.needs_gid() || test.gid_index) setup.gid_index = endpoint.gid.index;
  if (!test.fetches()) return setup;
  const uint32_t most = datapath::PortAddress::of(endpoint).read_depth;
  const uint32_t asked = test.outstanding_reads.value_or(0);
  setup.read_depth = static_cast<uint8_t>(asked == 0 ? most : std::min(asked, most));
  if (asked > most)
    session.result().warn("-o is lowered to the device's limit, " + std::to_string(most));
  return setup;
}

}  // namespace

QueuePairs::QueuePairs(const Test& test, Session& session, uint32_t mtu_bytes, uint32_t page_bytes)
    : test_(test),
      session_(session),
      endpoint_(session.endpoint()),
      path_(test.path),
      setup_(setup_of(test, session, mtu_bytes)),
      work_(test.workload(mtu_bytes),
            test.is_latency() ? datapath::Mode::ping_pong : datapath::Mode::bandwidth, 1,
            {&endpoint_.port.provider()}),
      own_(datapath::PortAddress::of(endpoint_)),
      device_(setup_.device) {
  settle_path();
  work_.receive_batch = test.receive_post_list;
  work_.is_lock_free = test.is_lock_free;
  work_.has_region_for_each_qp = test.has_region_for_each_qp;
  if (setup_.is_iwarp && test.op == Operation::send) {
    work_.use_flow_control();
    work_.receive_batch = 1;
  }
  datapath::require_abilities(work_, test.side, device_.device(), endpoint_.port, mtu_bytes);
  use_gpu(session, work_.asked.memory);
  setup_.gpu = work_.asked.memory.gpu;
  datapath::settle_post(work_, test.side, device_.pd(), endpoint_.port);
  // An end that posts nothing prints what perftest would.
  setup_.is_built = work_.posts(test.side)
                        ? work_.is_built
                        : endpoint_.port.provider().prefers_builder && !test.uses_old_post_send;
  settle_inline();
  if (greets()) work_.resize(std::max(work_.size, kGreetingBytes));
  work_.walked_bytes = std::max<uint64_t>(work_.stride, page_bytes);
  const uint64_t buffers = work_.buffers(test.side);
  // perftest's has room for both directions. Scripts take the first line with the message's size
  // for the row, so the size of a GPU's buffer, which is printed, must not be that.
  if (setup_.gpu != nullptr && buffers == 1) work_.walked_bytes *= 2;
  setup_.buffer_bytes = work_.buffer_bytes(0, 1) * buffers;
  memory::require_memory(work_.buffer_bytes(0, 1), buffers, work_.asked.memory);
  const verbs::Cq cover = verbs::cover_bad_queue_offset(context());
  group_.emplace(datapath::QpGroup::Setting{work_, test.side, 1, device_.device().limits(),
                                            device_.pd(), setup_.inline_bytes, session.stop()},
                 0);
  setup_.is_lock_free = group_->is_lock_free();
  if (test.is_lock_free && !setup_.is_lock_free) {
    throw unsupported_error(setup_.device + " gave no thread domain (ibv_alloc_td)",
                            "its provider has none, or none left", "leave --no_lock out");
  }
  destinations_.resize(work_.qps);
  const QpState& first = group_->qps().front();
  setup_.buffer_address = (work_.posts(test.side) ? first.own : first.target).address(0);
}

void QueuePairs::settle_path() {
  path_.mtu.reset();
  path_.ack_timeout = path_.ack_timeout.value_or(endpoint_.port.provider().ack_timeout);
  if (!test_.labels.empty() && (test_.joins_by_cm || !setup_.gid_index))
    session_.result().warn(
        "--flow_label is ignored with -R, and on InfiniBand without -x, as in perftest");
  if (!path_.tos || test_.joins_by_cm || setup_.gid_index) return;
  path_.tos.reset();
  session_.result().warn("--tclass is ignored on InfiniBand without -x, as in perftest");
}

// perftest has a table of devices for this, and sends nothing inline on one that it does not know.
void QueuePairs::settle_inline() {
  setup_.inline_bytes = test_.inline_bytes.value_or(0);
  if (test_.inline_bytes) {
    datapath::settle_inline(work_, test_.side, device_.pd());
  } else if (test_.is_latency() && !test_.fetches() && !endpoint_.port.is_software() &&
             !test_.uses_gpu()) {
    const uint32_t usual = test_.op != Operation::send          ? 220
                           : test_.connection == Connection::ud ? 188
                                                                : 236;
    const verbs::Cq cq = verbs::create_cq(context(), 1);
    setup_.inline_bytes =
        verbs::inline_limit(device_.pd(), {.type = work_.transport.qp_type,
                                           .cq = cq.get(),
                                           .send_depth = work_.depth,
                                           .inline_bytes = usual,
                                           .operations = work_.built_operations()});
  }
}

std::vector<Key> QueuePairs::keys() {
  std::vector<Key> keys;
  datapath::QpGroup& group = *group_;
  for (const QpState& qp : group.qps()) {
    // An end that lends no memory names its own, to which that key gives no access.
    datapath::Destination place{.address = qp.own.address(0), .key = qp.own.key};
    if (group.remote_key(qp) != 0)
      place = {.address = qp.target.address(0), .key = group.remote_key(qp)};
    if (work_.has_flow_control) place = group.count_of(qp);
    keys.push_back({.lid = own_.lid,
                    .read_depth = setup_.read_depth,
                    .qp_number = qp.handle->qp_num,
                    .psn = own_.first_psn,
                    .remote_key = place.key,
                    .address = place.address,
                    .has_gid = setup_.gid_index.has_value()});
    if (setup_.gid_index) std::ranges::copy(own_.gid.raw, keys.back().gid.begin());
  }
  return keys;
}

unsigned QueuePairs::remote_access() const {
  if (work_.has_flow_control) return IBV_ACCESS_REMOTE_WRITE;
  return work_.is_target(test_.side) ? work_.remote_access() : 0;
}

datapath::Route QueuePairs::route_to(const Key& peer, uint8_t read_depth, uint32_t index) const {
  datapath::PortAddress own = own_;
  own.read_depth = read_depth;
  const datapath::PortAddress remote{
      .lid = static_cast<uint16_t>(peer.lid),
      .gid = peer.has_gid ? std::bit_cast<ibv_gid>(peer.gid) : own.gid,
      .mtu_bytes = setup_.mtu_bytes,
      .read_depth = read_depth,
      .first_psn = peer.psn,
      .needs_gid = peer.has_gid};
  if (endpoint_.port.is_roce() && own.family() != remote.family()) {
    throw Error({.message = "the two ends' GIDs are of different address families",
                 .cause = "one is an IPv4 address and the other is not",
                 .remedy = "give -x at both ends for GIDs of one kind, or at neither; "
                           "rdmascope devices lists them"});
  }
  datapath::Route route(endpoint_, own, remote, path_, work_.transport);
  if (!test_.labels.empty() && setup_.gid_index && !link_)
    route.set_flow_label(test_.labels[index % test_.labels.size()]);
  return route;
}

void QueuePairs::join(const std::vector<Key>& peers) {
  if (endpoint_.port.is_roce())
    session_.note_peer(verbs::Gid{.value = std::bit_cast<ibv_gid>(peers[0].gid)}.address());
  const size_t ways = link_ ? 1 : std::clamp<size_t>(test_.labels.size(), 1, work_.qps);
  while (test_.connection == Connection::ud && handles_.size() < ways)
    handles_.push_back(
        route_to(peers[0], 0, static_cast<uint32_t>(handles_.size())).create_ah(device_.pd()));
  for (QpState& qp : group_->qps()) {
    session_.stop().check();
    const Key& peer = peers.at(qp.index);
    destinations_[qp.index] = {peer.qp_number, peer.address, peer.remote_key,
                               handles_.empty() ? nullptr : handles_[qp.index % ways].get(),
                               link_ ? RDMA_UDP_QKEY : kQueueKey};
    if (link_) continue;
    // perftest keeps as many READs in flight as its peer allows, whatever its own -o.
    const datapath::Route inward = route_to(peer, setup_.read_depth, qp.index);
    inward.to_init(*qp.handle, remote_access(), kQueueKey);
    inward.to_ready_to_receive(*qp.handle, peer.qp_number);
    route_to(peer, static_cast<uint8_t>(std::min<uint32_t>(setup_.read_depth, peer.read_depth)))
        .to_ready_to_send(*qp.handle);
    group_->start_receiving(qp);
  }
  awaited_psn_ = peers[0].psn;
  // rdma_cm chooses the first PSN itself, and a UD QP is given none.
  if (link_ || test_.connection == Connection::ud) has_had_packets();
}

void QueuePairs::resize(uint32_t size) {
  work_.resize(size);
  for (QpState& qp : group_->qps()) group_->aim(qp, destinations_[qp.index]);
}

bool QueuePairs::has_had_packets() {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  if (ibv_query_qp(group_->qps().front().handle.get(), &attributes, IBV_QP_RQ_PSN, &unused) != 0)
    return false;
  return std::exchange(awaited_psn_, attributes.rq_psn) != attributes.rq_psn;
}

// A UD listener that answers learns its peer's address from a first message on each QP.
bool QueuePairs::greets() const {
  return test_.joins_by_cm && test_.connection == Connection::ud &&
         (test_.is_latency() || test_.is_bidirectional);
}

void QueuePairs::listen(const CmAddresses& route) {
  link_.emplace(test_, work_.qps,
                cm::LinkSettings{.port_space = work_.transport.port_space,
                                 .path = path_,
                                 .remote_access = remote_access(),
                                 .read_depth = test_.fetches() ? setup_.read_depth : uint8_t{0},
                                 .negotiates_ece = true},
                static_cast<cm::QpSupplier&>(*this), session_.stop());
  if (test_.side == Side::server) link_->listen(route.source);
}

void QueuePairs::connect(const CmAddresses& route) {
  test_.side == Side::server ? link_->accept(false) : link_->dial(route);
  for (QpState& qp : group_->qps()) {
    if (test_.side == Side::client) group_->start_receiving(qp);
    if (test_.side == Side::client || !greets()) continue;
    datapath::await_completion(group_->completions(), "a receive", test_.timeout, session_.stop());
    qp.receives->repost(0);
  }
}

ibv_qp* QueuePairs::create(size_t slot, rdma_cm_id& /*id*/) {
  return group_->qps()[slot].handle.get();
}

void QueuePairs::initialised(size_t slot, ibv_qp& /*qp*/) {
  if (test_.side == Side::server) group_->start_receiving(group_->qps()[slot]);
}

// perftest's listener takes no further request until that message has come.
void QueuePairs::on_event(size_t slot, const cm::Event& event) {
  if (test_.side == Side::server || test_.connection != Connection::ud) return;
  rdma_ud_param peer = event.param.ud;
  if (handles_.empty()) {
    handles_.push_back(verbs::own<verbs::Ah>(ibv_create_ah(&device_.pd(), &peer.ah_attr),
                                             "create an address handle", "ibv_create_ah"));
  }
  if (!greets()) return;
  const QpState& qp = group_->qps()[slot];
  datapath::Sender sender(
      *qp.handle, {.has_immediate = true, .size = kGreetingBytes, .is_numbered = true}, qp.own,
      {.qp_number = peer.qp_num, .ah = handles_.front().get(), .qkey = peer.qkey});
  sender.begin(1, qp.handle->qp_num);
  sender.post_batch(1);
  datapath::await_one(sender, group_->completions(), test_.timeout, session_.stop());
}

void QueuePairs::hang_up() {
  if (link_) link_->hang_up();
}

}  // namespace rdmascope::compat::perftest
