#pragma once

#include "run/monitor.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

/// One end's part in a run that its client watches. In any other it does nothing.
class Intervals {
 public:
  Intervals(Session& session, const Config& work);

  /// Null if nobody watches.
  datapath::LiveCounts* counts_of(size_t worker) const {
    return counts_ ? &counts_->at(worker) : nullptr;
  }
  /// The client calls it before its first measured pass, and adds what it gives to that pass's
  /// message. The server takes every pass's message.
  Json start_as_client();
  void take_order(const Json& pass);

  /// Around each measured pass.
  void resume() const {
    if (sampler_ != nullptr) sampler_->resume();
  }
  void pause() const {
    if (sampler_ != nullptr) sampler_->pause();
  }

 private:
  Session& session_;
  const Config& work_;
  std::shared_ptr<WorkerCounts> counts_;
  Sampler* sampler_ = nullptr;
  std::optional<Sampler> servers_sampler_;
};

}  // namespace rdmascope::traffic
