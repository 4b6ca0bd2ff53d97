#pragma once

#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "datapath/port_exchange.h"

namespace rdmascope::datapath {

/// Lends QPs to rdma_cm. A request names its QP's index, so both ends pair them alike.
class ExistingQps : public cm::QpSupplier {
 public:
  ExistingQps(std::vector<ibv_qp*> qps, Side side);

  /// The index of the QP that a connection has, or had.
  size_t index_of(size_t slot) const { return index_of_slot_.at(slot); }

  ibv_qp* create(size_t slot, rdma_cm_id& /*id*/) override { return qps_[index_of(slot)]; }
  int destroy(size_t /*slot*/, ibv_qp& /*qp*/) override { return 0; }
  std::string_view private_data(size_t slot) override;
  void heard(size_t slot, const cm::Event& event) override;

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
  CmConnections(const RunEnd& end, size_t peer, std::vector<ibv_qp*> qps,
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

}  // namespace rdmascope::datapath
