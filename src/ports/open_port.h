#pragma once

#include "datapath/qp_group.h"
#include "diagnosis/path_advice.h"
#include "diagnosis/root_cause.h"
#include "host/counters.h"
#include "host/threads.h"
#include "ports/offer.h"
#include "ports/pairing.h"
#include "result/result.h"
#include "verbs/endpoint.h"

namespace rdmascope {

/// What happens to one end's port while a run uses it. The removal of its device stops the run. An
/// outage of its link does not, since the traffic may outlast it: that is looked for afterwards.
class PortWatch {
 public:
  /// The port as it was when the watch began.
  struct Baseline {
    std::shared_ptr<const diagnosis::RemovalWatch> removal;
    std::shared_ptr<const host::Counters> counters;
  };

  /// Both must outlive it.
  PortWatch(const verbs::Endpoint& endpoint, Stop& stop);
  /// For one of many runs, whose counters another reports: it reads them all only after a failure.
  PortWatch(const verbs::Endpoint& endpoint, Baseline shared);

  /// The address of the other end's port, once it is known.
  void note_peer(const host::Address& address) { peer_ = address; }
  void note_peer_in_pod() { peer_is_in_pod_ = true; }
  /// Gives the fault the cause and the remedy that fit this port.
  Fault diagnose(Fault fault) const;
  /// The fault to report if the link is down now. Any thread may call it.
  std::optional<Fault> present_outage(std::string_view side) const;
  /// Has report() give `loss_events`.
  void count_losses();
  /// When the run has ended: adds the counters that moved and what they suggest, and revises the
  /// errors by what has become of the port. A link that was down for a while is an error too.
  void report(std::string_view side, result::Result& result) const;

 private:
  diagnosis::Path path() const;
  void revise_errors(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;
  void report_outage(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;

  const verbs::Endpoint& endpoint_;
  std::string interface_;  // the Ethernet one under the port, if there is one
  std::optional<host::Address> peer_;
  bool peer_is_in_pod_ = false;
  Baseline baseline_;
  bool shares_baseline_ = false;
  std::optional<uint64_t> earlier_loss_events_;
};

/// The port's own, and those of the Ethernet interface under it.
host::Counters read_counters_of(const verbs::Port& port);
/// Waits until a reading of the counters holds all that has happened, unless that takes long and
/// the peer is waiting to hear of a failure.
void await_fresh_counters(const verbs::Port& port, bool has_failed = false);

/// Once both ends' errors are in the result: lets what one end knows explain the other's.
void reconcile_errors(result::Result& result);

/// A port that stays open from run to run, as those of a mesh do. Several runs may use it at once.
class KeptPort {
 public:
  /// Opens it. `placement` has the CPUs that are this port's own.
  KeptPort(PortOffer offer, host::Placement placement, std::vector<std::string> devices_in_run)
      : offer_(std::move(offer)),
        placement_(std::move(placement)),
        devices_in_run_(std::move(devices_in_run)),
        device_(std::make_shared<datapath::OpenDevice>(offer_.device())),
        endpoint_(offer_.endpoint_on(device_->device(), {})),
        baseline_{std::make_shared<diagnosis::RemovalWatch>(offer_.device())} {
    begin_counting();
  }

  const PortOffer& offer() const { return offer_; }
  const host::Placement& placement() const { return placement_; }
  const std::vector<std::string>& devices_in_run() const { return devices_in_run_; }
  const std::shared_ptr<datapath::OpenDevice>& device() const { return device_; }
  const verbs::Endpoint& endpoint() const { return endpoint_; }

  PortWatch::Baseline baseline() const {
    const std::lock_guard lock(mutex_);
    return baseline_;
  }
  /// How far its counters have moved since the last call, or since it was opened.
  host::Counters begin_counting() {
    const auto now = std::make_shared<const host::Counters>(read_counters_of(endpoint_.port));
    const std::lock_guard lock(mutex_);
    const auto before = std::exchange(baseline_.counters, now);
    return before ? host::moved(*before, *now) : host::Counters();
  }

 private:
  PortOffer offer_;
  host::Placement placement_;
  std::vector<std::string> devices_in_run_;
  std::shared_ptr<datapath::OpenDevice> device_;
  verbs::Endpoint endpoint_;
  mutable std::mutex mutex_;
  PortWatch::Baseline baseline_;
};

/// Divides `offered[i]`, the CPUs that port i may use, so that ports with the same list share none
/// while there are enough.
std::vector<host::CpuList> divide_cpus(const std::vector<host::CpuList>& offered);

/// Gives each port a part of `pinned`, or without those, of its device's NUMA node.
void assign_cpus(std::vector<PortPair>& ports, const host::CpuList& pinned);

}  // namespace rdmascope
