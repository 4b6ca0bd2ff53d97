#pragma once

#include "compat/perftest/cm_link.h"
#include "compat/perftest/wire.h"
#include "datapath/qp_group.h"
#include "datapath/route.h"

namespace rdmascope::compat::perftest {

/// The values in force that depend on the device, or on the peer.
struct Setup {
  std::string device;
  bool is_iwarp = false;
  bool is_ethernet = false;
  std::optional<uint32_t> gid_index;
  uint32_t mtu_bytes = 0;
  uint32_t inline_bytes = 0;
  uint8_t read_depth = 1;
  bool is_built = false;
  bool is_lock_free = false;
  const memory::Gpu* gpu = nullptr;
  uint64_t buffer_bytes = 0;
  uint64_t buffer_address = 0;
};

/// One end's device, memory and QPs, joined to those of a peer that is known only by its keys.
class QueuePairs : private cm::QpSupplier {
 public:
  /// Its buffers hold the largest message, and at least a page of the size that the ends agreed on.
  QueuePairs(const Test& test, Session& session, uint32_t mtu_bytes, uint32_t page_bytes);

  const Setup& setup() const { return setup_; }
  const datapath::Workload& workload() const { return work_; }
  datapath::QpGroup& group() { return *group_; }
  ibv_context& context() const { return device_.device().context(); }
  std::vector<Key> keys();

  /// With -R, before the keys are exchanged. The listener calls listen() before the barrier that
  /// lets its peer dial.
  void listen(const CmAddresses& route);
  void connect(const CmAddresses& route);
  /// Once the keys are known. Without -R this is what joins the QPs.
  void join(const std::vector<Key>& peers);
  /// The places of the peer's credits, on iWARP.
  const std::vector<datapath::Destination>& destinations() const { return destinations_; }
  /// Nothing may be in flight.
  void resize(uint32_t size);
  /// Whether packets have come to the first QP since the last call. Not every provider tells.
  bool has_had_packets();
  void hang_up();

 private:
  void settle_path();
  void settle_inline();
  datapath::Route route_to(const Key& peer, uint8_t read_depth, uint32_t index = 0) const;
  unsigned remote_access() const;
  bool greets() const;

  ibv_qp* create(size_t slot, rdma_cm_id& id) override;
  int destroy(size_t /*slot*/, ibv_qp& /*qp*/) override { return 0; }
  void initialised(size_t slot, ibv_qp& qp) override;
  void on_event(size_t slot, const cm::Event& event) override;

  const Test& test_;
  Session& session_;
  const verbs::Endpoint& endpoint_;
  verbs::PathOptions path_;
  Setup setup_;
  datapath::Workload work_;
  datapath::PortAddress own_;
  datapath::OpenDevice device_;
  std::vector<datapath::Destination> destinations_;
  /// For UD: one for each flow label.
  std::vector<verbs::Ah> handles_;
  std::optional<datapath::QpGroup> group_;
  std::optional<CmLink> link_;
  uint32_t awaited_psn_ = 0;
};

}  // namespace rdmascope::compat::perftest
