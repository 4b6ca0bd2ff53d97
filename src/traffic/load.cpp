#include "base/units.h"
#include "datapath/loops/bandwidth_worker.h"
#include "datapath/loops/pass_counts.h"
#include "traffic/churn.h"
#include "traffic/metrics.h"

namespace rdmascope::traffic {
namespace {

// A run of bandwidth on QPs of its own. It sleeps between completions, to leave the probe its CPU.
class Load : public Churn {
 public:
  Load(Session& session, const datapath::Workload& work)
      : session_(session), work_(work), joined_(session, work_, unrecorded_) {
    joined_.join();
    worker_.emplace(datapath::Worker::Setting{
        joined_.group(0), datapath::Waiter::Method::sleep, session.common().timeout,
        session.endpoint().port.is_software(), [](uint64_t) {}});
    if (work_.has_flow_control && session.side() == Side::client) worker_->read_back();
  }

  void run(PassState& probe) override {
    const bool is_client = session_.side() == Side::client;
    PassState own({.condition = datapath::Condition::churn}, work_.qps, 1, [] {});
    // The client's worker first asks this at its first completion.
    own.end_when([&] {
      is_flowing_ = true;
      return is_client ? probe.senders() == 1 : probe.peer_has_finished();
    });
    datapath::Worker& worker = worker_.value();
    worker.prepare(own.pass());
    worker.run(own);
    is_flowing_ = false;
    if (!is_client) return;
    count_entries(work_, joined_.group(0).qps(), counts_);
    counts_.sending_ns += worker.sending().length();
    worker.conclude(own);
    probe.finish_sending();
  }

  void await_start() const override {
    while (!is_flowing_) session_.stop().sleep_until(Deadline::after(50us));
  }
  void hang_up(Duration round_trip) override { joined_.hang_up(round_trip); }

  void report(uint64_t /*elapsed_ns*/) override {
    if (counts_.sending_ns == 0) return;
    const uint64_t messages = datapath::sum_of(counts_.by_entry);
    session_.result().set(kLoadBytesPerSecond,
                          per_second(bytes_of(work_, counts_, messages), counts_.sending_ns));
  }

 private:
  Session& session_;
  datapath::Workload work_;
  result::Result unrecorded_;
  JoinedQps joined_;
  std::optional<datapath::BandwidthWorker> worker_;
  datapath::PassCounts counts_{0};
  std::atomic<bool> is_flowing_ = false;
};

}  // namespace

std::unique_ptr<Churn> make_load(Session& session, const datapath::Workload& load) {
  return std::make_unique<Load>(session, load);
}

}  // namespace rdmascope::traffic
