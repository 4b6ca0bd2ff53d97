#pragma once

#include <memory>

#include "traffic/queues/cm_link.h"
#include "traffic/queues/station.h"
#include "verbs/join.h"

namespace rdmascope::traffic {

/// One end's device, memory and QPs, joined to those of its peers.
class Fabric {
 public:
  /// Opens the device, learns the peers' ports, and fits the plan to the device.
  Fabric(Session& session, Plan& plan);

  /// Makes the stations and joins their QPs. Receives are posted on both ends when it returns.
  void join();

  /// Ends the connections that rdma_cm made, in good order. Both ends call it.
  void hang_up();

  const verbs::Device& device() const { return *device_; }
  ibv_pd& pd() const { return *pd_; }
  Station& station(size_t thread) const { return *stations_.at(thread); }
  Lane& lane(size_t peer, size_t index) const;
  /// On a server: which of its client's peers it is.
  uint32_t place_among_peers() const { return place_; }
  /// Whether a peer was given --cpus.
  bool peer_is_pinned() const { return peer_is_pinned_; }

 private:
  struct Link {
    verbs::PortAddress port;
    std::vector<Destination> destinations;
    verbs::Ah ah;
  };

  void exchange_ports();
  void make_stations();
  void exchange_lanes();
  void join_by_hand(size_t peer);
  void join_through_cm(size_t peer);
  void aim_lanes(size_t peer, uint32_t qkey);
  unsigned remote_access() const;
  verbs::Route route_to(size_t peer);

  Session& session_;
  const Plan& plan_;
  verbs::PortAddress own_port_;
  uint32_t place_ = 0;
  bool peer_is_pinned_ = false;
  std::optional<verbs::Device> device_;
  verbs::Pd pd_;
  std::vector<Link> links_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::vector<std::unique_ptr<CmLink>> cm_links_;
};

}  // namespace rdmascope::traffic
