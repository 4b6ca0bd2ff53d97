#pragma once

#include "control/channel.h"
#include "host/process.h"
#include "run/benchmark.h"

namespace rdmascope {

/// The server that a command without a PEER runs against: a child, reached over a socket pair.
/// Make it before opening a device or starting a thread.
class LocalServer {
 public:
  explicit LocalServer(const BenchmarkList& benchmarks);
  ~LocalServer();

  /// Ready for a run with these parameters, on the same port as the client.
  control::Channel& channel_for(const Json& parameters, Duration timeout, const Stop& stop);

 private:
  std::pair<Descriptor, Descriptor> ends_;  // this process's, and the child's
  host::Child process_;
  std::unique_ptr<control::Channel> channel_;
};

}  // namespace rdmascope
