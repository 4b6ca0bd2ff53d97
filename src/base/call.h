#pragma once

namespace rdmascope {

/// What a call does, where that changes what its failure means. The control protocol carries these
/// as numbers, so a new one goes at the end.
enum class CallKind {
  other,
  opens_device,
  opens_cm,
  reads_gids,
  registers_memory,
  locks_memory,
  pins_memory,  // a ring of a queue, or a region that is registered anew
  creates_qp,   // its rings are pinned too
  polls,
  listens,
  connects,
  receives,
  starts_task,  // a thread or a process

};

/// A library or system call, as an error names it. A bare name is one of no particular kind.
struct Call {
  constexpr Call(const char* call_name, CallKind call_kind = CallKind::other)
      : name(call_name), kind(call_kind) {}

  const char* name;
  CallKind kind;
};

namespace calls {
constexpr Call kOpenDevice{"ibv_open_device", CallKind::opens_device};
constexpr Call kCreateEventChannel{"rdma_create_event_channel", CallKind::opens_cm};
constexpr Call kRegMr{"ibv_reg_mr", CallKind::registers_memory};
constexpr Call kMlock{"mlock", CallKind::locks_memory};
constexpr Call kCreateCq{"ibv_create_cq", CallKind::pins_memory};
constexpr Call kCreateSrq{"ibv_create_srq", CallKind::pins_memory};
constexpr Call kCreateQp{"ibv_create_qp", CallKind::creates_qp};
constexpr Call kPollCq{"ibv_poll_cq", CallKind::polls};
}  // namespace calls

}  // namespace rdmascope
