#include "base/stop.h"

#include <sys/eventfd.h>

#include <csignal>
#include <cstring>

namespace rdmascope {

namespace {

std::string cause_of(int signal) {
  if (signal == SIGINT) return "Ctrl-C (SIGINT)";
  if (signal == SIGHUP) return "its terminal hung up (SIGHUP)";
  return std::string("a signal to end (") + (signal == SIGTERM ? "SIGTERM" : strsignal(signal)) +
         ')';
}

}  // namespace

Descriptor make_event() {
  Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) throw call_error("could not make a wake-up event", "eventfd");
  return event;
}

void raise_event(int event) { eventfd_write(event, 1); }

void clear_event(int event) {
  eventfd_t raised = 0;
  eventfd_read(event, &raised);
}

const Interrupt& Interrupt::never() {
  static const Interrupt kNever{Descriptor()};
  return kNever;
}

void Stop::request(Fault reason) {
  const std::lock_guard lock(mutex_);
  if (requested_) return;
  reason_ = std::move(reason);
  requested_ = true;
  raise_event(event_.get());
}

void Stop::throw_reason() const {
  if (const int signal = interrupt_.signal(); signal != 0) {
    throw Error({.kind = FaultKind::interrupted,
                 .message = "interrupted",
                 .cause = cause_of(signal),
                 .remedy = "run it again for a whole result"});
  }
  const std::lock_guard lock(mutex_);
  throw Error(reason_);
}

bool Stop::wait_for(int descriptor, Deadline deadline, short events) const {
  std::array<pollfd, 3> watched{{{descriptor, events, 0}, stop_events()[0], stop_events()[1]}};
  while (true) {
    check();
    const timespec wait = to_timespec(deadline.remaining());
    const int ready = ppoll(watched.data(), watched.size(), &wait, nullptr);
    if (ready < 0 && errno != EINTR) throw call_error("could not wait", "ppoll");
    if (ready == 0) return false;
    if (ready > 0 && watched[0].revents != 0) return true;
  }
}

}  // namespace rdmascope
