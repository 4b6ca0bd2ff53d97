#pragma once

#include <array>

#include "objects.h"

namespace rdmascope::adapter {

/// A work request ends in a CQE with this syndrome.
struct WorkError {
  int syndrome;
};

/// The memory behind a key's range, if the key allows that access.
std::optional<Extent> translate(const Pd& pd, uint32_t key, uint64_t address, uint64_t length,
                                uint32_t access);
/// Only the first `most` bytes are checked: perftest posts receives that outreach their region.
std::optional<Extents> translate(const Pd& pd, std::span<const mlx5_wqe_data_seg> ranges,
                                 uint32_t access, uint64_t most = UINT64_MAX);

/// The first WQE of a send queue: a control segment, what its opcode needs, and then its data.
class Request {
 public:
  explicit Request(const Qp& qp);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  /// Fills in all but `control`, or throws a WorkError.
  void decode(const Qp& qp);

  uint8_t opcode() const { return static_cast<uint8_t>(be32toh(control.opmod_idx_opcode)); }
  uint16_t blocks() const { return static_cast<uint16_t>(std::max(1U, (bytes() + 63) / 64)); }
  bool is_send() const;
  bool is_write() const;
  bool is_atomic() const;
  bool has_response() const { return is_atomic() || opcode() == MLX5_OPCODE_RDMA_READ; }
  bool takes_receive() const { return is_send() || opcode() == MLX5_OPCODE_RDMA_WRITE_IMM; }

  mlx5_wqe_ctrl_seg control{};
  mlx5_wqe_raddr_seg remote{};
  mlx5_wqe_atomic_seg atomic{};
  /// The QP's own, or a datagram's.
  ib_uverbs_qp_dest address{};
  uint32_t peer_qp = 0;
  uint32_t qkey = 0;
  /// What is sent, or where the response goes.
  Extents data;
  uint64_t length = 0;

 private:
  uint32_t bytes() const { return 16 * (be32toh(control.qpn_ds) & 0x3f); }
  template <class Segment>
  Segment next();
  void decode_datagram_address(const Qp& qp);
  void decode_data(const Qp& qp);

  std::array<uint8_t, 1024> wqe_;
  uint32_t decoded_ = 0;
};

}  // namespace rdmascope::adapter
