#include "datapath/route.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

namespace rdmascope::datapath {
namespace {

constexpr uint32_t kPsnMask = 0xffffff;
constexpr uint8_t kRetryForEver = 7;

std::string text_of(const ibv_gid& gid) { return verbs::Gid{.value = gid}.address().host(); }

void require_joinable(const verbs::Port& port, const PortAddress& own, const PortAddress& remote) {
  if (port.is_iwarp) {
    throw unsupported_error(
        "the queue pairs of " + port.name() + " cannot be connected without rdma_cm",
        "iWARP connects only through rdma_cm", "use --join cm");
  }
  if (port.is_roce() && own.family() != remote.family()) {
    throw Error({.message = "the two ends' GIDs are of different address families",
                 .cause = fmt::format("this end uses {} and the peer {}", text_of(own.gid),
                                      text_of(remote.gid)),
                 .remedy = "leave out --gid-index and --bind, or give the server's address in "
                           "the same family as PEER"});
  }
}

void modify_qp(ibv_qp& qp, ibv_qp_attr attributes, int mask, const char* action) {
  verbs::require(ibv_modify_qp(&qp, &attributes, IBV_QP_STATE | mask), action, "ibv_modify_qp");
}

}  // namespace

bool crosses_router(const ibv_gid& one, const ibv_gid& other) {
  // A prefix with a floating LID keeps only its last 16 bits for the subnet.
  if (floating_lid_of(one) != 0 || floating_lid_of(other) != 0)
    return one.raw[6] != other.raw[6] || one.raw[7] != other.raw[7];
  return one.global.subnet_prefix != other.global.subnet_prefix;
}

PortAddress PortAddress::of(const verbs::Endpoint& endpoint) {
  const ibv_device_attr& limits = endpoint.port.limits;
  return {.lid = endpoint.port.attributes.lid,
          .gid = endpoint.gid.value,
          .mtu_bytes = endpoint.port.mtu_bytes(),
          .read_depth = static_cast<uint8_t>(
              std::min({limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, UINT8_MAX})),
          .first_psn = std::random_device()() & kPsnMask,
          .needs_gid = endpoint.port.needs_gid(),
          .partition_index = endpoint.partition_index};
}

void PortAddress::after_decoding() {
  mtu_bytes = verbs::bytes_of(verbs::mtu_of(mtu_bytes));
  first_psn &= kPsnMask;
}

Route::Route(const verbs::Endpoint& endpoint, const PortAddress& own, const PortAddress& remote,
             const verbs::PathOptions& path, const Transport& transport, Duration longest_silence)
    : transport_(transport),
      path_(path),
      partition_index_(own.partition_index.value_or(path.pkey_index.value_or(0))),
      mtu_bytes_(path.agree_mtu(own.mtu_bytes, remote.mtu_bytes)),
      own_psn_(own.first_psn),
      remote_psn_(remote.first_psn),
      read_depth_(std::min(own.read_depth, remote.read_depth)),
      ack_timeout_(
          path.ack_timeout.value_or(endpoint.port.provider().ack_timeout_within(longest_silence))),
      retries_(path.retry_count.value_or(endpoint.port.provider().retries)) {
  const verbs::Port& port = endpoint.port;
  require_joinable(port, own, remote);
  address_ = {.dlid = remote.lid, .sl = path.sl.value_or(0), .port_num = port.number};
  const bool is_routed =
      port.fabric() == verbs::Fabric::infiniband && crosses_router(own.gid, remote.gid);
  if (is_routed && floating_lid_of(remote.gid) != 0) address_.dlid = floating_lid_of(remote.gid);
  // On InfiniBand the LID is enough, unless a port, a router or the traffic class needs the header.
  address_.is_global = port.needs_gid() || remote.needs_gid || is_routed || path.tos ? 1 : 0;
  address_.grh = {.dgid = remote.gid,
                  .sgid_index = static_cast<uint8_t>(endpoint.gid.index),
                  .hop_limit = UINT8_MAX,
                  .traffic_class = path.tos.value_or(0)};
}

void Route::set_flow_label(uint32_t label) {
  address_.is_global = 1;
  address_.grh.flow_label = label;
}

void Route::join(ibv_qp& qp, uint32_t remote_qp_number, unsigned remote_access) const {
  to_init(qp, remote_access);
  to_ready_to_receive(qp, remote_qp_number);
  to_ready_to_send(qp);
}

void Route::to_init(ibv_qp& qp, unsigned remote_access, uint32_t qkey) const {
  modify_qp(qp,
            {.qp_state = IBV_QPS_INIT,
             .qkey = qkey,
             .qp_access_flags = remote_access,
             .pkey_index = partition_index_,
             .port_num = address_.port_num},
            IBV_QP_PKEY_INDEX | IBV_QP_PORT | transport_.init_mask,
            path_.pkey_index ? "initialise a queue pair with this --pkey-index"
                             : "initialise a queue pair");
}

void Route::to_ready_to_receive(ibv_qp& qp, uint32_t remote_qp_number) const {
  modify_qp(qp,
            {.qp_state = IBV_QPS_RTR,
             .path_mtu = verbs::mtu_of(mtu_bytes_),
             .rq_psn = remote_psn_,
             .dest_qp_num = remote_qp_number,
             .ah_attr = address_,
             .max_dest_rd_atomic = read_depth_,
             .min_rnr_timer = kNotReadyTimer},
            transport_.rtr_mask, "make a queue pair ready to receive");
}

void Route::to_ready_to_send(ibv_qp& qp) const {
  modify_qp(qp,
            {.qp_state = IBV_QPS_RTS,
             .sq_psn = own_psn_,
             .max_rd_atomic = read_depth_,
             .timeout = ack_timeout_,
             .retry_cnt = retries_,
             .rnr_retry = kRetryForEver},
            IBV_QP_SQ_PSN | transport_.rts_mask, "make a queue pair ready to send");
}

verbs::Ah Route::create_ah(ibv_pd& pd) const {
  if (!needs_ah()) return nullptr;
  ibv_ah_attr address = address_;
  return verbs::own<verbs::Ah>(ibv_create_ah(&pd, &address), "create an address handle",
                               "ibv_create_ah");
}

}  // namespace rdmascope::datapath
