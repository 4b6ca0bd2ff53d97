#pragma once

#include <array>
#include <cerrno>
#include <exception>
#include <string>
#include <vector>

#include "base/json.h"

namespace rdmascope {

enum class Side { client, server };
constexpr auto names_of(Side /*side*/) { return std::array{"client", "server"}; }
constexpr Side other(Side side) { return side == Side::client ? Side::server : Side::client; }

/// What a call does, where that changes what its failure means.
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

enum class FaultKind {
  failed,
  usage,            // the command line or an input file is wrong
  unsupported,      // this host or device cannot do it
  interrupted,      // by a signal
  stopped_by_peer,  // the other end failed, and reports why itself
};
constexpr auto names_of(FaultKind /*kind*/) {
  return std::array{"failed", "usage", "unsupported", "interrupted", "stopped_by_peer"};
}
constexpr FaultKind fallback_of(FaultKind /*kind*/) { return FaultKind::failed; }

/// What a fault shows of the fabric. Its cause then depends on the port, and on what else the two
/// ends have met, so the diagnosis may replace the one that it came with.
enum class Symptom {
  none,
  no_answer,         // RDMA packets went out, and nothing came back
  unresolved,        // the peer's address or route was not found
  connection_ended,  // it was rejected, disconnected or flushed
  host_unreachable,  // not even the peer's kernel answers on the control connection
  link_down,         // the port's link is down, or was for a while
  device_removed,
};
constexpr auto names_of(Symptom /*symptom*/) {
  return std::array{
      "none",      "no_answer",     "unresolved", "connection_ended", "host_unreachable",
      "link_down", "device_removed"};
}
constexpr Symptom fallback_of(Symptom /*symptom*/) { return Symptom::none; }

/// Something that went wrong. Where `cause` and `remedy` are left empty, diagnosis::explain fills
/// them in from `call_kind` and `error_number`, on the host where it happened.
struct Fault {
  FaultKind kind = FaultKind::failed;
  std::string message;  // "could not register 1 GiB"
  std::string call;     // "ibv_reg_mr"
  CallKind call_kind = CallKind::other;
  std::string status;  // the errno, event or completion status, in words
  int error_number = 0;
  std::string cause;
  std::string remedy;
  std::string step;
  std::string side;
  std::string host;
  uint64_t count = 1;
  /// The control connection or the device is lost, so that later points would fail too.
  bool is_fatal = false;
  /// Another process met it, and told this one.
  bool is_relayed = false;
  Symptom symptom = Symptom::none;
  /// All worked, but too slowly. A disturbance may explain that.
  bool is_shortfall = false;
  FIELDS(step, side, host, kind, message, call, status, cause, remedy, count, symptom, error_number,
         call_kind)
  void after_decoding();

  /// Whether this process has waited out a timeout. One that a peer met says nothing about that.
  bool is_own_timeout() const { return error_number == ETIMEDOUT && !is_relayed; }
  /// "could not register 1 GiB (ibv_reg_mr: Cannot allocate memory)"
  std::string headline() const;
};

/// The program's one exception. Set-up throws it; measured loops count instead.
class Error : public std::exception {
 public:
  explicit Error(Fault fault) : fault_(std::move(fault)), headline_(fault_.headline()) {}
  const Fault& fault() const { return fault_; }
  const char* what() const noexcept override { return headline_.c_str(); }

 private:
  Fault fault_;
  std::string headline_;
};

/// A call that failed with an errno. Pass `error_number` if building `message` can change errno.
Fault call_fault(std::string message, Call call, int error_number = errno);
Error call_error(std::string message, Call call, int error_number = errno);
Error usage_error(std::string message, std::string remedy);
Error unsupported_error(std::string message, std::string cause, std::string remedy);

constexpr const char* kSameVersion = "use the same version of rdmascope on both ends";
/// For a message that a peer of this version would not send.
Error protocol_error(std::string what);

/// The steps of the two kinds of fatal fault.
constexpr const char* kControlStep = "control";
constexpr const char* kDeviceStep = "device";
/// Makes it a fault of the control connection.
Fault control_fault(Fault fault);

/// Whether one of them is a wait of this process that ran out.
bool has_timeout(const std::vector<Fault>& faults);

/// The errno of a verbs call, which returns it, its negative, or -1 with errno set, depending on
/// the provider.
inline int error_number_of(int returned) {
  return returned > 0 ? returned : returned < -1 ? -returned : errno;
}

/// The fault behind the exception being handled. Call it only inside a catch block.
Fault current_fault();

}  // namespace rdmascope

CODEC(extern, rdmascope::Fault);
