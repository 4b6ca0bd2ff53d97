#pragma once

#include <mutex>

#include "datapath/open_device.h"
#include "datapath/port_offer.h"
#include "host/threads.h"
#include "run/port_watch.h"

namespace rdmascope {

/// A port that stays open from run to run, as those of a mesh do. Several runs may use it at once.
class KeptPort {
 public:
  /// Opens it. `placement` has the CPUs that are this port's own.
  KeptPort(datapath::PortOffer offer, host::Placement placement)
      : offer_(std::move(offer)),
        placement_(std::move(placement)),
        device_(std::make_shared<datapath::OpenDevice>(offer_.device())),
        endpoint_(offer_.endpoint_on(device_->device(), {})),
        baseline_{std::make_shared<diagnosis::RemovalWatch>(offer_.device())} {
    begin_counting();
  }

  const datapath::PortOffer& offer() const { return offer_; }
  const host::Placement& placement() const { return placement_; }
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
  datapath::PortOffer offer_;
  host::Placement placement_;
  std::shared_ptr<datapath::OpenDevice> device_;
  verbs::Endpoint endpoint_;
  mutable std::mutex mutex_;
  PortWatch::Baseline baseline_;
};

}  // namespace rdmascope
