#pragma once

#include "flow/interval_reader.h"
#include "flow/session.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

/// With which a server's intervals end when its client's do.
using IntervalSchedule = IntervalReader::Schedule;

/// One end's part in a run that its client watches. In any other it does nothing.
class Intervals {
 public:
  Intervals(Session& session, const Config& work);

  /// Null if nobody watches.
  datapath::LiveCounts* counts_of(size_t worker) const {
    return counts_ ? &counts_->at(worker) : nullptr;
  }
  /// The client calls it before its first measured pass, and its servers get what it gives.
  std::optional<IntervalSchedule> start_as_client();
  void start_as_server(const IntervalSchedule& schedule);

  /// Around each measured pass.
  void resume() const {
    if (reader_ != nullptr) reader_->resume();
  }
  void pause() const {
    if (reader_ != nullptr) reader_->pause();
  }

 private:
  Session& session_;
  const Config& work_;
  std::shared_ptr<WorkerCounts> counts_;
  IntervalReader* reader_ = nullptr;
  std::optional<IntervalReader> servers_reader_;
};

}  // namespace rdmascope::traffic
