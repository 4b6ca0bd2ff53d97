#include "host/descriptor_passing.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/units.h"

namespace rdmascope::host {
namespace {

/// A datagram that carries one descriptor.
struct DescriptorMessage {
  explicit DescriptorMessage(std::string& text) : data{text.data(), text.size()} {}

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

std::pair<Descriptor, Descriptor> datagram_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw call_error("could not make a channel to a process", "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void send_descriptor(const Descriptor& pair_end, const Descriptor& sent, std::string note) {
  DescriptorMessage message(note);
  const int number = sent.get();
  cmsghdr* carried = CMSG_FIRSTHDR(&message.header);
  carried->cmsg_len = CMSG_LEN(sizeof number);
  carried->cmsg_level = SOL_SOCKET;
  carried->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(carried), &number, sizeof number);
  if (sendmsg(pair_end.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
    throw call_error("could not hand a connection to another process", "sendmsg");
}

Descriptor receive_descriptor(const Descriptor& pair_end, std::string& note) {
  note.resize(64 * kKiB);
  DescriptorMessage message(note);
  const ssize_t length = recvmsg(pair_end.get(), &message.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* carried = length > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (carried == nullptr) return {};
  note.resize(static_cast<size_t>(length));
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(carried), sizeof socket);
  return Descriptor(socket);
}

}  // namespace rdmascope::host
