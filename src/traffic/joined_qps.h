#pragma once

#include "flow/joining.h"

namespace rdmascope::traffic {

/// The most that PCIe lets through between one end's port and its memory; 0 if that is unknown.
struct PcieLimit {
  double bits_per_second = 0;
  std::string text;
  SPARSE_FIELDS(bits_per_second, text)
};

/// One end's device, memory and QPs, joined to those of its peers.
class JoinedQps {
 public:
  /// Opens the device, learns the peers' ports, and fits the workload to the device. The values in
  /// force go into `result` as they are settled.
  JoinedQps(Session& session, datapath::Workload& work, result::Result& result);
  ~JoinedQps();

  /// Makes the groups and joins their QPs. Receives are posted on both ends when it returns.
  void join();
  /// These two are known once they are joined.
  const PcieLimit& pcie_limit(Side side) const {
    return pcie_limits_.at(static_cast<size_t>(side));
  }
  uint32_t mtu() const { return mtu_; }

  /// Ends the connections that rdma_cm made, in good order. Both ends call it.
  void hang_up();

  const verbs::Device& device() const { return device_->device(); }
  ibv_pd& pd() const { return device_->pd(); }
  datapath::QpGroup& group(size_t thread) const { return *groups_.by_thread.at(thread); }
  datapath::QpState& qp(size_t peer, size_t index) const;
  /// On a server: which of its client's peers it is.
  uint32_t place_among_peers() const { return place_; }
  /// Whether a peer was given --cpus.
  bool peer_is_pinned() const { return peer_is_pinned_; }

 private:
  struct PeerLink {
    ExchangedPorts ports;
    std::vector<datapath::Destination> destinations;
    /// What its QPs offer.
    verbs::Ece ece;
    /// One for all its QPs, or one for each.
    std::vector<verbs::Ah> ahs;
  };

  void fit_to_hardware();
  void make_groups(datapath::Join how);
  bool can_reuse_groups(datapath::Join how) const;
  void exchange_qps();
  void exchange_keys();
  void exchange_counts();
  void join_without_cm(size_t peer);
  void report_ece();
  bool negotiates_ece() const { return work_.asked.ece != datapath::Ece::off; }
  void join_through_cm(size_t peer);
  void aim_qps(size_t peer, uint32_t qkey);
  unsigned remote_access() const;
  datapath::Route route_to(size_t peer) const {
    return route_between(session_, links_[peer].ports, work_.asked.path, &work_.transport);
  }

  Session& session_;
  datapath::Workload& work_;
  result::Result& result_;
  uint32_t mtu_ = UINT32_MAX;
  uint32_t place_ = 0;
  bool peer_is_pinned_ = false;
  bool has_hung_up_ = false;
  std::array<PcieLimit, 2> pcie_limits_;
  std::string shape_;  // empty unless a later run may have the groups
  std::shared_ptr<datapath::OpenDevice> device_;
  std::vector<PeerLink> links_;
  datapath::QpGroups groups_;
  std::vector<std::unique_ptr<CmConnections>> cm_connections_;
};

}  // namespace rdmascope::traffic
