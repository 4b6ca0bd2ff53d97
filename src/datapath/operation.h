#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <string_view>

namespace rdmascope::datapath {

enum class Operation { send, write, write_imm, read, fetch_add, cmp_swap };

struct OperationTraits {
  std::string_view name;  // as --op takes it
  std::string_view noun;  // as an error calls it
  ibv_wr_opcode opcode;
  /// What its target must allow: IBV_ACCESS_REMOTE_*.
  unsigned remote_access;
  /// What a QP needs for it under ibv_wr_*, with or without an immediate.
  uint64_t built_operations;
};

constexpr uint64_t kBuiltWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

constexpr auto kOperations = std::to_array<OperationTraits>({
    {"send", "a SEND", IBV_WR_SEND, 0, IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM},
    {"write", "a WRITE", IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, kBuiltWrites},
    {"write-imm", "a WRITE", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE, kBuiltWrites},
    {"read", "a READ", IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, IBV_QP_EX_WITH_RDMA_READ},
    {"fetch-add", "an atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC,
     IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD},
    {"cmp-swap", "an atomic", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC,
     IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP},
});

constexpr const OperationTraits& traits_of(Operation operation) {
  return kOperations.at(static_cast<size_t>(operation));
}

/// A bit for each, for a set of them.
template <typename... Operations>
constexpr unsigned set_of(Operations... operations) {
  return ((1U << static_cast<unsigned>(operations)) | ...);
}

constexpr unsigned kAtomics = set_of(Operation::fetch_add, Operation::cmp_swap);
/// Their answer comes from the peer's device, into the initiator's memory.
constexpr unsigned kFetches = kAtomics | set_of(Operation::read);

}  // namespace rdmascope::datapath
