#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/handle.h"
#include "base/stop.h"

// Handing an open socket to another process.

namespace rdmascope::host {

std::pair<Descriptor, Descriptor> datagram_pair();
/// `note` is not empty, and has at most 64 KiB. It throws rather than wait.
void send_descriptor(const Descriptor& pair_end, const Descriptor& sent, std::string note);
/// Call it once `pair_end` is readable. Empty if the other end has hung up.
Descriptor receive_descriptor(const Descriptor& pair_end, std::string& note);

/// A forked child that cannot outlive this object or the thread that made it. Fork before opening
/// a device: the child must not use its parent's RDMA objects.
class Child {
 public:
  /// The child runs `work` and exits with its value, or with 1 if it throws.
  explicit Child(const std::function<int()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  /// Its status as waitpid gives it, or nothing if it still runs at the deadline.
  std::optional<int> wait(Deadline deadline);

 private:
  pid_t pid_;
  std::optional<int> status_;
};

/// Makes a signal to end stop every run in good order. Another SIGINT or SIGTERM, a second or more
/// later, ends the process at once. A closed pipe becomes an error, not a signal.
/// Call it again in a forked child.
const Interrupt& catch_interruptions();

/// How often this process has been continued, as far as it has asked. Several may count as one.
uint64_t count_stops();

/// For a child that its parent stops, though a terminal signals both.
const Interrupt& ignore_interruptions();

/// A child that forks processes on request, for a parent that by then has threads or an open
/// device and so must not fork. Make it before either. Its processes end with it.
class ForkServer {
 public:
  /// Runs in each new process, with a socket to the parent, and gives its exit code.
  using Work = std::function<int(Descriptor socket, const std::string& order)>;

  /// The processes ignore SIGINT and SIGTERM: it is for the parent to stop them.
  explicit ForkServer(const Work& work);
  ~ForkServer();

  /// Starts a process, and hands it `socket`. `order` is not empty, and has at most 64 KiB.
  void start(const Descriptor& socket, std::string order) const {
    send_descriptor(ends_.first, socket, std::move(order));
  }

 private:
  std::pair<Descriptor, Descriptor> ends_;  // this process's, and the child's
  Child process_;
};

}  // namespace rdmascope::host
