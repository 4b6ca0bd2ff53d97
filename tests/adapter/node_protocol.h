#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <string>

/// What a program's end of a uverbs node and the model say to each other, over a Unix socket.
namespace rdmascope::adapter {

/// The model's nodes are /dev/infiniband/uverbsN, from this N on. Lower ones are the kernel's.
constexpr unsigned kFirstNode = 100;

struct NodeRequest {
  enum class Kind { open, ioctl, mmap } kind = Kind::open;
  pid_t pid = 0;
  /// The address of the ioctl's header, or the offset to map.
  uint64_t argument = 0;
  unsigned host = 0;
  unsigned node = 0;
  unsigned interface_index = 0;
};

/// A reply may carry a descriptor. The program's number for it then belongs at `descriptor_at`.
struct NodeReply {
  int error = 0;
  uint64_t descriptor_at = 0;
};

/// A reply as sendmsg and recvmsg take it.
struct ReplyMessage {
  NodeReply reply;
  iovec bytes{&reply, sizeof reply};
  struct {
    size_t length = CMSG_LEN(sizeof(int));
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    int descriptor = -1;
  } rights;
  msghdr header{nullptr, 0, &bytes, 1, &rights, sizeof rights, 0};
};

inline sockaddr_un socket_in(const std::string& directory) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (directory + "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

/// The model and two busy pollers may have one CPU between them. With short time slices they take
/// turns whenever the model wakes, and not once a tick. Kernels before 6.12 ignore this.
inline void take_short_turns() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.slice_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace rdmascope::adapter
