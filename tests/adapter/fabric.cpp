#include "fabric.h"

namespace rdmascope::adapter {
namespace {

bool arrives(const Port& from, const ib_uverbs_qp_dest& address, const Port& to) {
  if (!from.is_cabled_to(to)) return false;
  if (from.is_roce) return to.has_gid(address.dgid);
  const bool is_routed = !from.shares_subnet_with(to);
  if (address.dlid != to.lid) return false;
  if (!address.is_global) return !is_routed && !to.requires_grh;
  return to.has_gid(address.dgid) && (!is_routed || address.hop_limit > 1);
}

uint16_t partition_key_of(const Qp& qp) {
  const std::vector<uint16_t>& keys = qp.port().keys;
  return qp.attributes.pkey_index < keys.size() ? keys[qp.attributes.pkey_index] : 0;
}

uint64_t time_at(uint64_t bits_per_second, uint64_t bytes) {
  return bits_per_second == 0 ? 0 : bytes * 8 * 1'000'000'000 / bits_per_second;
}

}  // namespace

Qp* responder_of(const Qp& qp, const Request& request) {
  Qp* peer = kernel().find<Qp>(request.peer_qp);
  if (peer == nullptr || peer->type != qp.type) return nullptr;
  const ib_uverbs_query_qp_resp& its = peer->attributes;
  if ((its.qp_state != IBV_QPS_RTR && its.qp_state != IBV_QPS_RTS) ||
      !arrives(qp.port(), request.address, peer->port()) ||
      !keys_match(partition_key_of(qp), partition_key_of(*peer))) {
    return nullptr;
  }
  if (qp.type == IBV_QPT_UD) return request.qkey == its.qkey ? peer : nullptr;
  if (qp.takes_any_peer) return peer->takes_any_peer ? peer : nullptr;
  if (qp.ece != peer->ece) return nullptr;
  const bool is_answered = its.dest_qp_num == qp.id && its.rq_psn == qp.attributes.sq_psn &&
                           arrives(peer->port(), its.dest, qp.port());
  return qp.type == IBV_QPT_UC || is_answered ? peer : nullptr;
}

// The times follow from the doorbell's, not from when the model comes round. So a busy host may
// hold a message up, but the next ones catch up, and none is ever early.
uint64_t schedule(const Qp& qp, const Request& request, uint64_t rung_at) {
  const Qp* peer = responder_of(qp, request);
  if (peer == nullptr || peer->context->link == qp.context->link) return rung_at;
  Link& from = *(request.has_response() ? peer : &qp)->context->link;
  Link& to = *(request.has_response() ? &qp : peer)->context->link;
  const uint64_t delay = from.port.delay_ns + to.port.delay_ns;
  const uint64_t ready = rung_at + (request.has_response() ? delay : 0);
  const auto take = [&](uint64_t& until, uint64_t rate) {
    return rate == 0 ? ready : until = std::max(until, ready) + time_at(rate, request.length);
  };
  return delay + std::max(take(from.sends_until, from.port.send_rate),
                          take(to.receives_until, to.port.receive_rate));
}

}  // namespace rdmascope::adapter
