#pragma once

#include "cm/acceptor.h"
#include "cm/free_slots.h"
#include "cm/timed_calls.h"

namespace rdmascope::cm {

/// Listens on `address` (port 0 takes any free one; a wildcard, every device), and rejects a
/// request while it holds `capacity` connections. Slots are given out from 0 up.
class RdmaAcceptor : public Acceptor {
 public:
  RdmaAcceptor(const host::Address& address, size_t capacity, int backlog,
               const LinkSettings& settings, QpSupplier& supplier, const Stop& stop);
  ~RdmaAcceptor() override;

  uint16_t port() const override { return ntohs(rdma_get_src_port(listener_.get())); }
  void expire_requests() override;
  void release_all() override;
  /// Frees the port for another listener. The connections stay.
  void stop_listening() { listener_.reset(); }
  /// Disconnects every established connection from this side; await() then sees them end.
  void disconnect_all();
  /// Moves every id to a new event channel.
  void migrate() { events_.migrate(*listener_, connections_); }

 private:
  void listen(const host::Address& address, int backlog);
  bool handle_event(MaxWait max_wait) override;
  void take_request(const Event& request);
  void accept(Connection& connection, const Event& request);
  void react(Connection& connection, const Event& event);
  void fail(Connection& connection, Fault fault);
  void release(Connection& connection);
  template <typename Work>
  bool counting_failure(Work work);

  bool is_by_gid_;
  EventReader events_;
  Id listener_;
  TimedCalls calls_;
  std::vector<Connection> connections_;
  FreeSlots free_slots_;
  Event event_;
};

}  // namespace rdmascope::cm
