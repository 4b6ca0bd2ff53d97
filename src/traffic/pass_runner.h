#pragma once

#include "datapath/loops/pass.h"
#include "datapath/loops/worker.h"
#include "flow/interval_reader.h"
#include "flow/session.h"
#include "host/thread_usage.h"
#include "traffic/churn.h"
#include "traffic/options.h"
#include "traffic/pass_sequence.h"

// A run of `latency` or `bandwidth`, once the QPs are joined. For each pass:
//
//     client: StartPass             both: AllReady; the traffic
//     an end that leads: MessagesSent
//     server: PassTally; and if its client asks for them, a ServerInterval at any time
//     after unreliable traffic, a few times: client: ClockReading; server: ClockReading
//
// and at the end, client: NoMorePasses.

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

using datapath::PassCounts;
using datapath::Totals;
using datapath::Worker;

/// Joins the QPs, and takes both ends through the passes.
class PassRunner {
 public:
  using MakeWorker = std::function<std::unique_ptr<Worker>(const Worker::Setting&)>;

  PassRunner(Session& session, Config& work);

  /// Joins the QPs and runs every pass. What it measured before a throw stays.
  void run(const MakeWorker& make_worker);

  const Totals& totals(Condition condition) const {
    return totals_.at(static_cast<size_t>(condition));
  }
  /// Those that were made, as the type that `make_worker` gave.
  template <typename Made>
  std::vector<const Made*> workers() const {
    std::vector<const Made*> made;
    for (const auto& worker : workers_) {
      if (worker) made.push_back(static_cast<const Made*>(worker.get()));
    }
    return made;
  }
  const JoinedQps& joined() const { return joined_; }

 private:
  void lead();
  void follow();
  void set_goal();
  /// Gives the passes that are left.
  PassSequence drop_warm_up();
  void report_precision(const datapath::PrecisionGoal& goal);
  /// Gives the pass's measured window.
  uint64_t measure(const Pass& pass);
  PassCounts receive_tally(size_t peer, PassCounts& own, Condition condition);
  void count_by_qp(size_t peer, const PassCounts& own, const PassCounts& heard,
                   Totals& totals) const;
  datapath::ClockOffset compare_clocks(size_t peer) const;
  void run_threads(const Pass& pass);
  void start_together(host::Rendezvous& gate, const std::atomic<size_t>& running);
  PassCounts count_pass() const;
  void send_counts() const;
  void receive_counts(PassState& state) const;
  void report();

  Session& session_;
  Config& work_;

  JoinedQps joined_;
  std::unique_ptr<Churn> churn_;
  Intervals intervals_;
  std::optional<datapath::PrecisionGoal> goal_;
  Duration dropped_{};
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Totals> totals_;
  host::Placement placement_;
  /// Of the last pass, for each worker and then for the thread that listens.
  std::vector<host::ThreadUsage> usage_;
  /// Of the quiet passes, for each worker.
  std::vector<host::ThreadUsage> quiet_usage_;
};

}  // namespace rdmascope::traffic
