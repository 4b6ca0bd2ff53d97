#pragma once

#include <string>

#include "host/process.h"

namespace rdmascope::host {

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
  void start(const Descriptor& socket, std::string order) const;

 private:
  std::pair<Descriptor, Descriptor> ends_;  // this process's, and the child's
  Child process_;
};

}  // namespace rdmascope::host
