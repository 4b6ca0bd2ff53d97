#include "host/fork_server.h"

#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <list>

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

std::pair<Descriptor, Descriptor> datagram_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw call_error("could not make a channel to a process", "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Empty once the parent has hung up.
Descriptor receive_order(const Descriptor& parent, std::string& order) {
  order.resize(64 * kKiB);
  DescriptorMessage message(order);
  const ssize_t length = recvmsg(parent.get(), &message.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* carried = length > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (carried == nullptr) return {};
  order.resize(static_cast<size_t>(length));
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(carried), sizeof socket);
  return Descriptor(socket);
}

int fork_on_request(const Descriptor& parent, const ForkServer::Work& work,
                    const Interrupt& interrupt) {
  ignore_interruptions();
  std::list<Child> children;
  std::array<pollfd, 2> events{{{parent.get(), POLLIN, 0}, {interrupt.descriptor(), POLLIN, 0}}};
  while (true) {
    // It dies with its parent, so it has no need to give up on it.
    if (poll(events.data(), events.size(), -1) < 0) continue;
    if (events[1].revents != 0) {
      for (const Child& child : children) child.signal(SIGINT);
      events[1].fd = -1;
    }
    if (events[0].revents == 0) continue;
    std::string order;
    Descriptor socket = receive_order(parent, order);
    if (!socket) break;
    children.remove_if([](Child& child) { return child.wait(Deadline::after(0s)).has_value(); });
    children.emplace_back([&] { return work(std::move(socket), order); });
  }
  const Deadline to_leave = Deadline::after(500ms);
  for (Child& child : children) child.wait(to_leave);
  return 0;
}

}  // namespace

ForkServer::ForkServer(const Work& work, const Interrupt& interrupt)
    : ends_(datagram_pair()), process_([&] {
        ends_.first.reset();
        return fork_on_request(ends_.second, work, interrupt);
      }) {
  ends_.second.reset();
}

ForkServer::~ForkServer() {
  // Not a close, since a later child of this process holds a copy.
  shutdown(ends_.first.get(), SHUT_RDWR);
  process_.wait(Deadline::after(1s));
}

void ForkServer::start(const Descriptor& socket, std::string order) const {
  DescriptorMessage message(order);
  const int number = socket.get();
  cmsghdr* carried = CMSG_FIRSTHDR(&message.header);
  carried->cmsg_len = CMSG_LEN(sizeof number);
  carried->cmsg_level = SOL_SOCKET;
  carried->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(carried), &number, sizeof number);
  if (sendmsg(ends_.first.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    throw call_error("could not start a process", "sendmsg");
  }
}

}  // namespace rdmascope::host
