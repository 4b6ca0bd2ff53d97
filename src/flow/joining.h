#pragma once

#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "datapath/route.h"
#include "datapath/workload.h"
#include "flow/session.h"
#include "wire/frame.h"

namespace rdmascope {

// What two ends tell each other before they join QPs, in every benchmark, and joining by rdma_cm.

struct PortDescription {
  datapath::PortAddress port;
  std::optional<host::Address> ip_address;
  uint32_t cables = 1;
  bool has_writes = true;
  /// Of the server, among its client's peers.
  uint32_t place = 0;
  size_t peers = 1;
  bool is_pinned = false;
  MESSAGE("port", port, ip_address, cables, has_writes, place, peers, is_pinned)
};

/// This end's port and a peer's.
struct ExchangedPorts {
  PortDescription own;
  PortDescription remote;
  FIELDS(own, remote)

  /// Throws if --mtu is more than one of them has.
  uint32_t mtu_bytes(const verbs::PathOptions& path) const {
    return path.agree_mtu(own.port.mtu_bytes, remote.port.mtu_bytes);
  }
};

inline PortDescription describe_port(const verbs::Endpoint& endpoint) {
  return {datapath::PortAddress::of(endpoint), endpoint.address, endpoint.port.cables,
          endpoint.port.has_writes};
}

/// Opens this end's port, and swaps its description with one peer. `require_fit` may throw to
/// refuse the port. The client speaks first, so that only one of them does.
ExchangedPorts exchange_ports(Session& session, size_t peer = 0,
                              const std::function<void(const verbs::Endpoint&)>& require_fit = {});

/// For joining without rdma_cm, by default over the port's usual transport. A server first makes
/// sure that it may send there.
datapath::Route route_between(Session& session, const ExchangedPorts& ports,
                              const verbs::PathOptions& path,
                              const datapath::Transport* transport = nullptr);

/// For joining through rdma_cm: the server tells its client where to dial.
void send_listener(Session& session, const cm::Acceptor& acceptor);
host::Address receive_listener(Session& session, size_t peer = 0);
/// What the options that every benchmark has ask of rdma_cm.
cm::LinkSettings link_settings(const Session& session, const verbs::PathOptions& path);

/// Records the values in force, and drops the options that mean nothing to this workload.
void settle_workload(const datapath::Workload& work, result::Result& result);

/// The time by the Clock of the end that sends it. A server answers one with its own.
struct ClockReading {
  uint64_t now = 0;
  MESSAGE("clock", now)
};

/// Lends QPs to rdma_cm. A request names its QP's index, so both ends pair them alike.
class ExistingQps : public cm::QpSupplier {
 public:
  ExistingQps(std::vector<ibv_qp*> qps, Side side);

  /// The index of the QP that a connection has, or had.
  size_t index_of(size_t slot) const { return index_of_slot_.at(slot); }

  ibv_qp* create(size_t slot, rdma_cm_id& /*id*/) override { return qps_[index_of(slot)]; }
  int destroy(size_t /*slot*/, ibv_qp& /*qp*/) override { return 0; }
  std::string_view private_data(size_t slot) override;
  void on_event(size_t slot, const cm::Event& event) override;

 private:
  std::vector<ibv_qp*> qps_;
  Side side_;
  std::vector<size_t> index_of_slot_;
  std::vector<bool> is_taken_;
  std::string private_data_;
};

/// Connects all of `qps` to one peer's through rdma_cm, or throws. They must outlive it.
class CmConnections {
 public:
  CmConnections(Session& session, size_t peer, std::vector<ibv_qp*> qps,
                const cm::LinkSettings& settings);

  /// A disconnect that is lost spoils no measurement, so it is only waited for.
  void hang_up();

 private:
  size_t count_;
  Duration timeout_;
  ExistingQps supplier_;
  std::optional<cm::RdmaDialer> dialer_;
  std::optional<cm::RdmaAcceptor> acceptor_;
};

/// Requests in flight at once, well within any listener's backlog.
constexpr size_t kDialWindow = 128;
constexpr int kBacklog = 1024;

}  // namespace rdmascope
