#pragma once

#include <cerrno>
#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "base/call.h"

namespace rdmascope {

enum class FaultKind {
  failed,
  usage,            // the command line or an input file is wrong
  unsupported,      // this host or device cannot do it
  interrupted,      // by a signal
  stopped_by_peer,  // the other end failed, and reports why itself
};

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

  /// Whether this process has waited out a timeout. One that a peer met says nothing about that.
  bool is_own_timeout() const { return error_number == ETIMEDOUT && !is_relayed; }
  /// "could not register 1 GiB (ibv_reg_mr: Cannot allocate memory)"
  std::string headline() const;
};

/// The program's one exception. Set-up throws it; measured loops count instead.
class Error : public std::exception {
 public:
  explicit Error(Fault fault);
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
