#pragma once

#include <memory>

#include "datapath/cm_connections.h"
#include "datapath/open_device.h"
#include "host/threads.h"

namespace rdmascope::datapath {

/// One end's device, memory and QPs, joined to those of its peers.
class JoinedQps {
 public:
  /// Opens the device, learns the peers' ports, and fits the workload to the device. The values in
  /// force go into `parameters` as they are settled.
  JoinedQps(RunEnd end, Workload& work, bool is_pinned, Json& parameters);
  ~JoinedQps();

  /// Makes the groups and joins their QPs. Receives are posted on both ends when it returns.
  /// The peers hear `pcie_limit`, if it is not null.
  void join(const host::Placement& placement, const Json& pcie_limit);
  const Json& peers_pcie_limit() const { return peers_pcie_limit_; }

  /// Ends the connections that rdma_cm made, in good order. Both ends call it.
  /// `round_trip` is at least what a packet and its answer take.
  void hang_up(Duration round_trip);

  const RunEnd& end() const { return end_; }
  const verbs::Device& device() const { return device_->device(); }
  ibv_pd& pd() const { return device_->pd(); }
  QpGroup& group(size_t thread) const { return *groups_.by_thread.at(thread); }
  QpState& qp(size_t peer, size_t index) const;
  /// On a server: which of its client's peers it is.
  uint32_t place_among_peers() const { return place_; }
  /// Whether a peer was given --cpus.
  bool peer_is_pinned() const { return peer_is_pinned_; }

 private:
  struct Link {
    PortPair ports;
    std::vector<Destination> destinations;
    /// One for all its QPs, or one for each.
    std::vector<verbs::Ah> ahs;
  };

  void make_groups(const host::Placement& placement, Join how);
  bool can_reuse_groups(Join how) const;
  void exchange_qps(const Json& pcie_limit);
  void exchange_keys();
  void exchange_counts();
  void join_without_cm(size_t peer);
  void join_through_cm(size_t peer);
  void aim_qps(size_t peer, uint32_t qkey);
  unsigned remote_access() const;
  Route route_to(size_t peer) const {
    return route_between(end_, links_[peer].ports, work_.asked.path, work_.transport);
  }

  RunEnd end_;
  Workload& work_;
  Json& parameters_;
  uint32_t place_ = 0;
  bool peer_is_pinned_ = false;
  bool has_hung_up_ = false;
  Json peers_pcie_limit_;
  Json shape_;  // null unless a later run may have the groups
  std::shared_ptr<OpenDevice> device_;
  std::vector<Link> links_;
  QpGroups groups_;
  std::vector<std::unique_ptr<CmConnections>> cm_connections_;
};

}  // namespace rdmascope::datapath
