#include "host/fork_server.h"

#include <sys/socket.h>

#include <csignal>
#include <list>

#include "host/descriptor_passing.h"

namespace rdmascope::host {
namespace {

int fork_on_request(const Descriptor& parent, const ForkServer::Work& work) {
  ignore_interruptions();
  std::list<Child> children;
  pollfd request{parent.get(), POLLIN, 0};
  while (true) {
    // It dies with its parent, so it has no need to give up on it.
    if (poll(&request, 1, -1) < 0) continue;
    std::string order;
    Descriptor socket = receive_descriptor(parent, order);
    if (!socket) break;
    children.remove_if([](Child& child) { return child.wait(Deadline::after(0s)).has_value(); });
    children.emplace_back([&] { return work(std::move(socket), order); });
  }
  const Deadline to_leave = Deadline::after(500ms);
  for (Child& child : children) child.wait(to_leave);
  return 0;
}

}  // namespace

ForkServer::ForkServer(const Work& work)
    : ends_(datagram_pair()), process_([&] {
        ends_.first.reset();
        return fork_on_request(ends_.second, work);
      }) {
  ends_.second.reset();
}

ForkServer::~ForkServer() {
  // Not a close, since a later child of this process holds a copy.
  shutdown(ends_.first.get(), SHUT_RDWR);
  process_.wait(Deadline::after(1s));
}

void ForkServer::start(const Descriptor& socket, std::string order) const {
  send_descriptor(ends_.first, socket, std::move(order));
}

}  // namespace rdmascope::host
