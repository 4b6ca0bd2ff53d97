#pragma once

#include "control/socket.h"
#include "host/process.h"
#include "run/run.h"

namespace rdmascope {

/// The server that a command without a PEER runs against: a child, reached over a socket pair.
/// Make it before opening a device or starting a thread.
class LocalServer {
 public:
  explicit LocalServer(const BenchmarkList& benchmarks)
      : ends_(control::socket_pair()), process_([&] {
          ends_.first.reset();
          return serve_parent(std::move(ends_.second), benchmarks);
        }) {
    ends_.second.reset();
  }

  ~LocalServer() {
    const bool is_well = !channel_ || !channel_->failure();
    channel_.reset();
    ends_.first.reset();
    if (is_well) process_.wait(Deadline::after(200ms));
  }

  /// Ready for a run with these parameters, on the same port as the client.
  control::Channel& channel_for(const Json& parameters, Duration timeout, const Stop& stop) {
    if (!channel_) {
      channel_ =
          std::make_unique<control::Channel>(std::move(ends_.first), "the local server", timeout,
                                             control::kResultLimits, stop.interrupt());
    }
    channel_->set_timeout(timeout);
    const auto port = options::from_json<verbs::PortOptions>(parameters);
    channel_->send("settings", {{"timeout_ns", nanoseconds(timeout)},
                                {"local_parameters", options::to_json(port)}});
    channel_->receive("settled", stop);
    return *channel_;
  }

 private:
  static int serve_parent(Descriptor socket, const BenchmarkList& benchmarks) {
    const Stop stop(host::ignore_interruptions());
    // The child dies with its parent, so it has no need to give up on it.
    control::Channel parent(std::move(socket), "the client", 24h * 365, control::kResultLimits,
                            stop.interrupt());
    try {
      while (true) {
        const Json settings = parent.receive("settings", stop);
        parent.set_timeout(Duration(settings.at("timeout_ns").get<int64_t>()));
        parent.send("settled");
        run_as_server(
            parent, parent.receive("run", stop),
            {.local_parameters = settings.at("local_parameters"), .benchmarks = benchmarks},
            stop.interrupt());
      }
    } catch (const Error&) {
      return 0;  // The parent has hung up, and reports any failure itself.
    }
  }

  std::pair<Descriptor, Descriptor> ends_;  // this process's, and the child's
  host::Child process_;
  std::unique_ptr<control::Channel> channel_;
};

}  // namespace rdmascope
