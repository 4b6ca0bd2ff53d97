#pragma once

#include "cm/dialer.h"
#include "cm/timed_calls.h"

namespace rdmascope::cm {

/// Connections through rdma_cm, from `source` (a wildcard lets the CM choose) to `destination`.
class RdmaDialer : public Dialer {
 public:
  RdmaDialer(const host::Address& source, const host::Address& destination, size_t capacity,
             const LinkSettings& settings, QpSupplier& supplier, const Stop& stop);
  ~RdmaDialer() override;

  size_t phases() const override { return 7; }
  /// In place of the one destination: the slots take turns among these.
  void spread_over(std::vector<host::Address> destinations);
  /// Moves every id to a new event channel.
  void migrate() { events_.migrate(*anchor_, connections_); }

 private:
  void take_step(size_t slot) override;
  void start_disconnect(size_t slot) override;
  void destroy_qp(size_t slot) override { calls_.destroy_qp(connections_[slot]); }
  void destroy(size_t slot) override;
  std::optional<size_t> handle_event(MaxWait max_wait) override;
  void disregard(size_t slot) override { connections_[slot].state = State::failed; }

  void create(size_t slot);
  void request(Connection& connection);
  int connect(Connection& connection, rdma_conn_param& parameters);
  [[gnu::cold, gnu::noinline]] void move_to_another_port(Connection& connection);
  int resolve(const Connection& connection) const;
  void react(Connection& connection, const Event& event);
  void retry(Connection& connection, const Event& event);

  host::Address source_;
  std::vector<host::Address> destinations_;
  EventReader events_;
  Id anchor_;
  TimedCalls calls_;
  std::vector<Connection> connections_;
  Event event_;
  std::array<char, UINT8_MAX> padded_private_data_{};
};

}  // namespace rdmascope::cm
