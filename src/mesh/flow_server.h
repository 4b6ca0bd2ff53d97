#pragma once

#include <csignal>
#include <list>
#include <thread>

#include "mesh/flow_context.h"

namespace rdmascope::mesh {

/// Serves the other members' flows on this one's open ports, each on a thread. It heeds no signal,
/// so that their clients can still collect the results after one.
class FlowServer {
 public:
  FlowServer(FlowContext& context, FlowSource source, uint64_t key)
      : context_(context), source_(std::move(source)), key_(key), acceptor_([this] { accept(); }) {}
  ~FlowServer() { closing_.raise(SIGTERM); }

  uint16_t port() const { return source_.port; }

 private:
  struct ServedFlow {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  void accept();
  void start(control::AcceptedClient& client);
  void serve(control::Channel& client, size_t position);

  FlowContext& context_;
  FlowSource source_;
  uint64_t key_;
  Interrupt closing_;
  std::list<ServedFlow> flows_;  // the acceptor's alone
  std::jthread acceptor_;
};

}  // namespace rdmascope::mesh
