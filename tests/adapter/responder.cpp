#include "responder.h"

#include <netinet/ip.h>

#include <bit>

#include "completions.h"

namespace rdmascope::adapter {
namespace {

struct Receive {
  uint16_t counter = 0;
  std::vector<mlx5_wqe_data_seg> ranges;
};

std::optional<Receive> take_receive(Qp& qp) {
  ReceiveQueue& queue = qp.srq ? qp.srq->queue : qp.receives;
  if (queue.entries == 0) return {};
  if (queue.consumed == queue.known_posted)
    queue.known_posted = be32toh(qp.space.get<uint32_t>(queue.doorbell_record));
  if (queue.consumed == queue.known_posted) return {};
  Receive receive{qp.srq ? qp.srq->next : queue.consumed};
  auto& ranges = receive.ranges;
  ranges.resize(queue.stride / sizeof(mlx5_wqe_data_seg));
  qp.space.read(queue.ring + uint64_t{receive.counter & (queue.entries - 1)} * queue.stride,
                ranges.data(), queue.stride);
  ++queue.consumed;
  if (qp.srq) {
    qp.srq->next = be16toh(std::bit_cast<mlx5_wqe_srq_next_seg>(ranges.front()).next_wqe_index);
    ranges.erase(ranges.begin());
  }
  ranges.erase(std::ranges::find(ranges, htobe32(MLX5_INVALID_LKEY), &mlx5_wqe_data_seg::lkey),
               ranges.end());
  return receive;
}

[[noreturn]] void refuse_access(Qp& qp, bool is_invalid) {
  if (qp.type == IBV_QPT_RC) {
    qp.enter_error_state();
    qp.raise(is_invalid ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_ACCESS_ERR);
  }
  throw WorkError{is_invalid ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
                             : MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR};
}

Extents access_memory(Qp& qp, const Request& request) {
  if (request.length == 0) return {};
  const uint32_t access = request.is_write()    ? IBV_ACCESS_REMOTE_WRITE
                          : request.is_atomic() ? IBV_ACCESS_REMOTE_ATOMIC
                                                : IBV_ACCESS_REMOTE_READ;
  const uint64_t address = be64toh(request.remote.raddr);
  if (!(qp.attributes.qp_access_flags & access) || (request.is_atomic() && address % 8 != 0) ||
      (request.has_response() && qp.attributes.max_dest_rd_atomic == 0)) {
    refuse_access(qp, true);
  }
  const auto there =
      translate(*qp.pd, be32toh(request.remote.rkey), address, request.length, access);
  if (!there) refuse_access(qp, false);
  if (request.is_write()) require(copy(request.data, {*there}), EFAULT);
  if (!request.is_atomic()) return {*there};
  static uint64_t original = 0;
  original = there->space.get<uint64_t>(there->address);
  const uint64_t operand = be64toh(request.atomic.swap_add);
  if (request.opcode() == MLX5_OPCODE_ATOMIC_FA) {
    there->space.put(there->address, original + operand);
  } else if (original == be64toh(request.atomic.compare)) {
    there->space.put(there->address, operand);
  }
  return in_the_model(&original, sizeof original);
}

/// What precedes a datagram: its GRH, or an IPv4 header at the end of a GRH's room.
ibv_grh header_of(const Qp& sender, const ib_uverbs_qp_dest& address) {
  ibv_grh header{};
  if (!address.is_global) return header;
  const ibv_gid& source = sender.port().gids[address.sgid_index];
  if (!IN6_IS_ADDR_V4MAPPED(reinterpret_cast<const in6_addr*>(source.raw))) {
    header = {.version_tclass_flow =
                  htobe32(6U << 28 | uint32_t{address.traffic_class} << 20 | address.flow_label),
              .next_hdr = static_cast<uint8_t>(sender.port().is_roce ? IPPROTO_UDP : 0x1b),
              .hop_limit = address.hop_limit,
              .sgid = source};
    std::memcpy(header.dgid.raw, address.dgid, sizeof address.dgid);
    return header;
  }
  iphdr ip{.ihl = 5, .version = 4, .tos = address.traffic_class, .ttl = address.hop_limit};
  ip.protocol = IPPROTO_UDP;
  std::memcpy(&ip.saddr, &source.raw[12], sizeof ip.saddr);
  std::memcpy(&ip.daddr, &address.dgid[12], sizeof ip.daddr);
  uint32_t sum = 0;
  for (const uint16_t word : std::bit_cast<std::array<uint16_t, sizeof ip / 2>>(ip)) sum += word;
  ip.check = static_cast<uint16_t>(0xffff - sum % 0xffff);
  std::memcpy(reinterpret_cast<uint8_t*>(&header) + sizeof header - sizeof ip, &ip, sizeof ip);
  return header;
}

[[noreturn]] void fail_receive(Qp& qp, const Receive& receive, bool is_short) {
  const uint8_t syndrome =
      is_short ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
  push(*qp.receive_cq, completion_of(qp, MLX5_CQE_RESP_ERR, receive.counter, 0, syndrome), true);
  qp.enter_error_state();
  throw WorkError{is_short ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
                           : MLX5_CQE_SYNDROME_REMOTE_OP_ERR};
}

void complete_receive(Qp& qp, const Qp& sender, const Request& request, const Receive& receive) {
  const uint8_t kind = request.is_write()                     ? MLX5_CQE_RESP_WR_IMM
                       : request.opcode() == MLX5_OPCODE_SEND ? MLX5_CQE_RESP_SEND
                                                              : MLX5_CQE_RESP_SEND_IMM;
  const bool is_datagram = qp.type == IBV_QPT_UD;
  const ibv_grh header = is_datagram ? header_of(sender, request.address) : ibv_grh{};
  Extents packet = in_the_model(&header, is_datagram ? sizeof header : 0);
  packet.insert(packet.end(), request.data.begin(), request.data.end());
  mlx5_cqe64 cqe = completion_of(qp, kind, receive.counter);
  cqe.byte_cnt = htobe32(static_cast<uint32_t>(length_of(packet)));
  cqe.imm_inval_pkey = kind == MLX5_CQE_RESP_SEND ? 0 : request.control.imm;
  cqe.slid = htobe16(sender.port().lid);
  cqe.flags_rqpn = htobe32((is_datagram && request.address.is_global ? 1U << 28 : 0) | sender.id);
  if (request.is_send()) {
    const auto room = translate(qp.srq ? *qp.srq->pd : *qp.pd, receive.ranges,
                                IBV_ACCESS_LOCAL_WRITE, length_of(packet));
    if (!room || length_of(*room) < length_of(packet)) fail_receive(qp, receive, room.has_value());
    require((qp.scatters_receives && scatter_to_cqe(packet, cqe)) || copy(packet, *room), EFAULT);
  }
  push(*qp.receive_cq, cqe, request.control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED);
}

}  // namespace

std::optional<Extents> respond(Qp& responder, const Qp& requester, const Request& request) {
  const auto receive = request.takes_receive() ? take_receive(responder) : std::nullopt;
  if (request.takes_receive() && !receive) return {};
  const Extents response = request.is_send() ? Extents() : access_memory(responder, request);
  if (receive) complete_receive(responder, requester, request, *receive);
  return response;
}

void flush_receives(Qp& qp) {
  if (qp.srq) return;
  while (const auto receive = take_receive(qp)) {
    push(*qp.receive_cq,
         completion_of(qp, MLX5_CQE_RESP_ERR, receive->counter, 0, MLX5_CQE_SYNDROME_WR_FLUSH_ERR),
         true);
  }
}

}  // namespace rdmascope::adapter
