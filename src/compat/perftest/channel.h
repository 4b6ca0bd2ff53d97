#pragma once

#include <memory>

#include "compat/perftest/test.h"

namespace rdmascope::compat::perftest {

/// What carries the items of perftest's wire: a TCP connection, or SENDs on one of rdma_cm.
class ItemChannel {
 public:
  virtual ~ItemChannel() = default;

  /// False if the peer has left.
  virtual bool write(std::string_view item) = 0;
  /// The next item, which over TCP has this length; nothing if it is not whole after a short wait.
  virtual std::optional<std::string> read(size_t bytes) = 0;
  /// Whether the peer has left, and all that it sent has been read.
  virtual bool is_closed() = 0;
  virtual bool has_input() = 0;
};

// Each of these makes the connection. The end with HOST tries until the timeout, and the other
// calls `on_listening` and then waits without a limit.
std::unique_ptr<ItemChannel> open_tcp_channel(const Test& test, const Stop& stop,
                                              const std::function<void()>& on_listening);

/// The two ends of a connection of rdma_cm, or for the listener its own address twice.
struct CmChannel {
  std::unique_ptr<ItemChannel> channel;
  CmAddresses route;
  /// The port that rdma_cm took.
  verbs::PortOptions port;
};
CmChannel open_cm_channel(const Test& test, const Stop& stop,
                          const std::function<void()>& on_listening);

/// Gives a connection that was refused the cause and the remedy of a missing perftest server.
Error no_server_error(const Test& test, Fault fault);

}  // namespace rdmascope::compat::perftest
