// Giving QPs their states and their peers, and making address handles.

#include <rdma/mlx5-abi.h>

#include "command.h"
#include "doorbells.h"

namespace rdmascope::adapter {
namespace {

void demand(bool is_kept, const Command& command, const char* broken_rule) {
  if (is_kept) return;
  record("violation", "%s on %s", broken_rule, command.port().name.c_str());
  throw Refusal{EINVAL};
}

/// The InfiniBand specification's table of required and optional attributes, without SQD and APM.
bool is_valid_transition(const Qp& qp, int to, uint32_t mask) {
  const int from = qp.attributes.qp_state;
  const auto by_type = [&](uint32_t datagram, uint32_t connected, uint32_t reliable) {
    return qp.type == IBV_QPT_UD ? datagram : connected | (qp.type == IBV_QPT_RC ? reliable : 0);
  };
  const uint32_t keys = by_type(IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0);
  uint32_t required = 0;
  uint32_t optional = 0;
  if (to == IBV_QPS_INIT && from <= IBV_QPS_INIT) {
    (from == IBV_QPS_RESET ? required : optional) = IBV_QP_PKEY_INDEX | IBV_QP_PORT | keys;
  } else if (to == IBV_QPS_RTR && from == IBV_QPS_INIT) {
    required = by_type(0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    optional = IBV_QP_PKEY_INDEX | keys;
  } else if (to == IBV_QPS_RTS && (from == IBV_QPS_RTR || from == IBV_QPS_RTS)) {
    constexpr uint32_t kRetries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
    if (from == IBV_QPS_RTR)
      required = IBV_QP_SQ_PSN | by_type(0, 0, kRetries | IBV_QP_MAX_QP_RD_ATOMIC);
    optional = IBV_QP_CUR_STATE | keys | by_type(0, 0, IBV_QP_MIN_RNR_TIMER);
    if (qp.takes_any_peer) optional |= IBV_QP_AV | IBV_QP_DEST_QPN;
  } else if (to != IBV_QPS_RESET && to != IBV_QPS_ERR) {
    return false;
  }
  return (mask & required) == required && (mask & ~(required | optional | IBV_QP_STATE)) == 0;
}

ib_uverbs_query_qp_resp changed(ib_uverbs_query_qp_resp own, const ib_uverbs_modify_qp& asked) {
  const auto take = [&](uint32_t bit, auto& field, const auto& value) {
    if (asked.attr_mask & bit) field = value;
  };
  take(IBV_QP_STATE, own.qp_state, asked.qp_state);
  take(IBV_QP_STATE, own.cur_qp_state, asked.qp_state);
  take(IBV_QP_ACCESS_FLAGS, own.qp_access_flags, asked.qp_access_flags);
  take(IBV_QP_PKEY_INDEX, own.pkey_index, asked.pkey_index);
  take(IBV_QP_PORT, own.port_num, asked.port_num);
  take(IBV_QP_QKEY, own.qkey, asked.qkey);
  take(IBV_QP_AV, own.dest, asked.dest);
  take(IBV_QP_PATH_MTU, own.path_mtu, asked.path_mtu);
  take(IBV_QP_TIMEOUT, own.timeout, asked.timeout);
  take(IBV_QP_RETRY_CNT, own.retry_cnt, asked.retry_cnt);
  take(IBV_QP_RNR_RETRY, own.rnr_retry, asked.rnr_retry);
  take(IBV_QP_RQ_PSN, own.rq_psn, asked.rq_psn & 0xffffff);
  take(IBV_QP_SQ_PSN, own.sq_psn, asked.sq_psn & 0xffffff);
  take(IBV_QP_DEST_QPN, own.dest_qp_num, asked.dest_qp_num);
  take(IBV_QP_MAX_QP_RD_ATOMIC, own.max_rd_atomic, asked.max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, own.max_dest_rd_atomic, asked.max_dest_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, own.min_rnr_timer, asked.min_rnr_timer);
  return own;
}

void check_address(const Command& command, const ib_uverbs_qp_dest& address) {
  const Port& port = command.port();
  demand(address.port_num == 1, command, "an address from another port");
  demand(port.is_roce || address.dlid != 0, command, "an InfiniBand address without a LID");
  demand(address.is_global || !port.requires_grh, command, "an address without the required GRH");
  demand(!address.is_global || address.sgid_index < port.gids.size(), command,
         "an address from a GID that is not in the table");
}

}  // namespace

void modify_qp(Command& command) {
  const auto asked = command.in<ib_uverbs_modify_qp>(UVERBS_ATTR_CORE_IN);
  Qp& qp = *command.object<Qp>(asked.qp_handle);
  const ib_uverbs_query_qp_resp next = changed(qp.attributes, asked);
  const std::vector<uint16_t>& keys = command.port().keys;
  demand(is_valid_transition(qp, next.qp_state, asked.attr_mask), command,
         "a QP's change of state with the wrong attributes");
  demand(!(asked.attr_mask & IBV_QP_PORT) || next.port_num == 1, command, "a QP on another port");
  demand(!(asked.attr_mask & IBV_QP_PATH_MTU) ||
             (next.path_mtu >= IBV_MTU_256 && next.path_mtu <= IBV_MTU_4096),
         command, "a path MTU that does not exist");
  demand(next.pkey_index < keys.size() && (keys[next.pkey_index] & ~kFullMember) != 0, command,
         "no partition key at a QP's index");
  demand(std::max(next.max_rd_atomic, next.max_dest_rd_atomic) <= kReadDepth, command,
         "a READ depth above the limit");
  if (asked.attr_mask & IBV_QP_AV) check_address(command, next.dest);
  demand(!qp.was_reset || next.qp_state != IBV_QPS_INIT, command,
         "a QP that is used again through RESET, which not every driver survives,");
  qp.takes_any_peer |= next.dest_qp_num == kAnyPeer;
  if (const uint32_t ece = command.in<mlx5_ib_modify_qp>(UVERBS_ATTR_UHW_IN).ece_options)
    qp.ece = ece & command.port().ece;
  if (asked.attr_mask & IBV_QP_TIMEOUT)
    record("connection", "retries %u timeout %u ece %#x", next.retry_cnt, next.timeout, qp.ece);
  if (next.qp_state == IBV_QPS_RESET) {
    qp.was_reset = true;
    check_all_was_rung(qp);
  }
  qp.attributes = next;
  if (next.qp_state == IBV_QPS_ERR) qp.enter_error_state();
  command.out(UVERBS_ATTR_CORE_OUT, ib_uverbs_ex_modify_qp_resp{0, 8});
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_modify_qp_resp{.ece_options = qp.ece});
}

/// Only on RoCE does libmlx5 ask the kernel, which has the neighbour's MAC address.
void create_address_handle(Command& command) {
  const auto asked = command.in<ib_uverbs_create_ah>(UVERBS_ATTR_CORE_IN);
  check_address(command, {.dlid = asked.attr.dlid,
                          .sgid_index = asked.attr.grh.sgid_index,
                          .is_global = asked.attr.is_global,
                          .port_num = asked.attr.port_num});
  const auto handle = std::make_shared<PdMember>();
  handle->pd = command.object<Pd>(asked.pd_handle);
  command.out(UVERBS_ATTR_CORE_OUT, ib_uverbs_create_ah_resp{command.add(handle)});
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_create_ah_resp{sizeof(mlx5_ib_create_ah_resp)});
}

}  // namespace rdmascope::adapter
