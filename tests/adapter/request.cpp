#include "request.h"

namespace rdmascope::adapter {
namespace {

void expect(bool condition, uint8_t syndrome = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR) {
  if (!condition) throw WorkError{syndrome};
}

uint64_t block_of(const Qp& qp, uint32_t number) {
  return qp.sends.ring + uint64_t{64} * ((qp.sends.consumed + number) & (qp.sends.blocks - 1));
}

/// A count of 0 means 2 GiB.
uint64_t bytes_in(const mlx5_wqe_data_seg& range) {
  return range.byte_count == 0 ? uint64_t{1} << 31 : be32toh(range.byte_count);
}

}  // namespace

std::optional<Extent> translate(const Pd& pd, uint32_t key, uint64_t address, uint64_t length,
                                uint32_t access) {
  const Mr* mr = kernel().find<Mr>(key >> 8);
  if (mr == nullptr || mr->key() != key || mr->pd.get() != &pd || (mr->access & access) != access)
    return {};
  const Extent& whole = mr->memory;
  if (whole.address == 0 || address < mr->iova || length > whole.length ||
      address - mr->iova > whole.length - length) {
    return {};
  }
  return Extent{whole.space, whole.address + (address - mr->iova), length};
}

std::optional<Extents> translate(const Pd& pd, std::span<const mlx5_wqe_data_seg> ranges,
                                 uint32_t access, uint64_t most) {
  Extents extents;
  for (const mlx5_wqe_data_seg& range : ranges) {
    if (most == 0) break;
    const uint64_t length = std::min(bytes_in(range), most);
    const auto extent = translate(pd, be32toh(range.lkey), be64toh(range.addr), length, access);
    if (!extent) return {};
    most -= length;
    extents.push_back(*extent);
  }
  return extents;
}

Request::Request(const Qp& qp) {
  qp.space.read(block_of(qp, 0), wqe_.data(), 64);
  std::memcpy(&control, wqe_.data(), sizeof control);
  decoded_ = sizeof control;
}

bool Request::is_send() const {
  return opcode() == MLX5_OPCODE_SEND || opcode() == MLX5_OPCODE_SEND_IMM;
}

bool Request::is_write() const {
  return opcode() == MLX5_OPCODE_RDMA_WRITE || opcode() == MLX5_OPCODE_RDMA_WRITE_IMM;
}

bool Request::is_atomic() const {
  return opcode() == MLX5_OPCODE_ATOMIC_CS || opcode() == MLX5_OPCODE_ATOMIC_FA;
}

template <class Segment>
Segment Request::next() {
  Segment segment{};
  expect(decoded_ + sizeof segment <= bytes());
  std::memcpy(&segment, &wqe_[decoded_], sizeof segment);
  decoded_ += sizeof segment;
  return segment;
}

void Request::decode(const Qp& qp) {
  for (uint32_t block = 1; block < blocks(); ++block)
    qp.space.read(block_of(qp, block), &wqe_[size_t{64} * block], 64);
  expect(is_send() || (is_write() && qp.type != IBV_QPT_UD) ||
         (has_response() && qp.type == IBV_QPT_RC));
  expect(be32toh(control.qpn_ds) >> 8 == qp.id &&
         static_cast<uint16_t>(be32toh(control.opmod_idx_opcode) >> 8) == qp.sends.consumed);
  address = qp.attributes.dest;
  peer_qp = qp.attributes.dest_qp_num;
  if (qp.type == IBV_QPT_UD) decode_datagram_address(qp);
  if (!is_send()) remote = next<mlx5_wqe_raddr_seg>();
  if (is_atomic()) atomic = next<mlx5_wqe_atomic_seg>();
  decode_data(qp);
  length = length_of(data);
  expect(length <= (qp.type == IBV_QPT_UD ? kMtuBytes : kLargestMessage) &&
             (!is_atomic() || length == 8),
         MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
}

void Request::decode_datagram_address(const Qp& qp) {
  const auto vector = next<mlx5_wqe_av>();
  const uint32_t route = be32toh(vector.grh_gid_fl);
  address = {.flow_label = route & 0xfffff,
             .dlid = be16toh(vector.rlid),
             .sgid_index = static_cast<uint8_t>(route >> 20),
             .hop_limit = vector.hop_limit,
             .traffic_class = vector.tclass,
             .is_global = qp.port().is_roce || (route >> 30 & 1) != 0};
  std::memcpy(address.dgid, vector.rgid, sizeof address.dgid);
  peer_qp = be32toh(vector.dqp_dct) & 0xffffff;
  qkey = be32toh(vector.key.qkey.qkey);
  if (qkey >> 31 != 0) qkey = qp.attributes.qkey;
  if ((qp.port().is_roce || address.dlid != 0) && address.sgid_index < qp.port().gids.size())
    return;
  record("violation", "a datagram without a LID, or from a GID that is not in the table, on %s",
         qp.port().name.c_str());
  throw WorkError{MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR};
}

void Request::decode_data(const Qp& qp) {
  if (decoded_ < bytes() && (wqe_[decoded_] & 0x80) != 0) {
    const uint32_t inline_bytes = be32toh(next<mlx5_wqe_inl_data_seg>().byte_count) & 0x3ff;
    expect(!has_response() && decoded_ + inline_bytes <= bytes());
    data = in_the_model(&wqe_[decoded_], inline_bytes);
    return;
  }
  std::vector<mlx5_wqe_data_seg> ranges;
  while (decoded_ < bytes()) ranges.push_back(next<mlx5_wqe_data_seg>());
  const auto extents = translate(*qp.pd, ranges, has_response() ? IBV_ACCESS_LOCAL_WRITE : 0);
  expect(extents.has_value(), MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
  data = *extents;
}

}  // namespace rdmascope::adapter
