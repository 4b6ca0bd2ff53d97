#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <string_view>

#include "verbs/provider.h"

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

/// What a kind of queue pair can do. The rest of the program asks this, and never which one it is.
struct Transport {
  std::string_view name;   // as --qp-type takes it
  std::string_view label;  // as a message calls it
  ibv_qp_type qp_type;
  /// The device acknowledges messages and sends them again, so a completion means an arrival.
  bool is_reliable = false;
  /// If not, each request names its destination by an address handle.
  bool is_connected = true;
  /// If not, messages may arrive and complete in any order.
  bool is_ordered = true;
  /// It is driven through ibv_wr_*, since a work request has no room for all that it must name.
  bool needs_builder = false;
  unsigned operations = 0;
  /// A message cannot be above the MTU.
  bool is_one_packet = false;
  /// The bytes that the device puts before the data of a receive.
  uint32_t receive_header = 0;
  rdma_port_space port_space = RDMA_PS_TCP;
  /// The attributes that ibv_modify_qp needs for each state, beyond those that every QP has.
  int init_mask = IBV_QP_ACCESS_FLAGS;
  int rtr_mask = 0;
  int rts_mask = 0;
  uint32_t (*odp_operations)(const ibv_odp_caps& caps);

  constexpr bool has(Operation operation) const { return (operations & set_of(operation)) != 0; }
  /// The `operations` of a QpShape that only sends.
  constexpr uint64_t flags_for_sends() const { return needs_builder ? IBV_QP_EX_WITH_SEND : 0; }
};

constexpr int kPathMask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

inline constexpr auto kTransports = std::to_array<Transport>({
    {.name = "rc",
     .label = "RC",
     .qp_type = IBV_QPT_RC,
     .is_reliable = true,
     .operations = set_of(Operation::send, Operation::write, Operation::write_imm, Operation::read,
                          Operation::fetch_add, Operation::cmp_swap),
     .rtr_mask = kPathMask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
     .rts_mask = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
     .odp_operations =
         [](const ibv_odp_caps& caps) { return caps.per_transport_caps.rc_odp_caps; }},
    {.name = "uc",
     .label = "UC",
     .qp_type = IBV_QPT_UC,
     .operations = set_of(Operation::send, Operation::write, Operation::write_imm),
     .rtr_mask = kPathMask,
     .odp_operations =
         [](const ibv_odp_caps& caps) { return caps.per_transport_caps.uc_odp_caps; }},
    {.name = "ud",
     .label = "UD",
     .qp_type = IBV_QPT_UD,
     .is_connected = false,
     .operations = set_of(Operation::send),
     .is_one_packet = true,
     .receive_header = sizeof(ibv_grh),
     .port_space = RDMA_PS_UDP,
     .init_mask = IBV_QP_QKEY,
     .odp_operations =
         [](const ibv_odp_caps& caps) { return caps.per_transport_caps.ud_odp_caps; }},
    {.name = "srd",
     .label = "SRD",
     .qp_type = IBV_QPT_DRIVER,
     .is_reliable = true,
     .is_connected = false,
     .is_ordered = false,
     .needs_builder = true,
     .operations = set_of(Operation::send, Operation::write, Operation::write_imm, Operation::read),
     .init_mask = IBV_QP_QKEY,
     .rts_mask = IBV_QP_RNR_RETRY,
     .odp_operations = [](const ibv_odp_caps& /*caps*/) { return 0U; }},
});

/// A place in kTransports, as an option holds it.
enum class TransportIndex : uint8_t {};

inline constexpr const Transport& kRc = kTransports.front();

inline const Transport& default_transport_of(const verbs::Provider& provider) {
  return *std::ranges::find(kTransports, provider.default_transport(), &Transport::name);
}

}  // namespace rdmascope::datapath
