#include "traffic/churn.h"

#include "base/units.h"
#include "cm/policies.h"
#include "datapath/loops/bandwidth_worker.h"
#include "datapath/loops/pace.h"
#include "memory/buffer.h"
#include "traffic/metrics.h"
#include "verbs/queue_pair.h"

namespace rdmascope::traffic {
namespace {

// The client's side: one object after another, each made and then destroyed.
class Churner : public Churn {
 public:
  Churner(Session& session, uint64_t rate) : session_(session), rate_(rate) {}

  void run(PassState& state) final {
    datapath::Pace pace(static_cast<double>(rate_), Clock::now());
    while (state.senders() > 1) {
      session_.stop().check();
      const uint64_t start = Clock::now();
      if (pace && start < pace.due(0)) {
        session_.stop().sleep_until(
            Deadline::after(std::min<Duration>(Duration(pace.due(0) - start), 20ms)));
        continue;
      }
      cycle();
      cycles_.record(start, Clock::now());
      pace.take();
    }
    state.finish_sending();
  }

  void report(uint64_t elapsed_ns) final {
    session_.add_step("churn", cycles_);
    const uint64_t count = cycles_.distribution().count;
    session_.result().set(kChurnPerSecond, per_second(count, elapsed_ns));
    if (count < 10) {
      session_.result().warn(
          "the passes were too short for ten cycles of churn, so its ratios say little; use "
          "--duration, or a higher rate");
    }
  }

 private:
  virtual void cycle() = 0;

  Session& session_;
  uint64_t rate_;
  stats::Recorder cycles_;
};

class RegionChurner : public Churner {
 public:
  RegionChurner(Session& session, uint64_t rate, ibv_pd& pd)
      : Churner(session, rate), pd_(pd), buffer_(kMiB, {}) {
    buffer_.prepare(session.stop());
  }

 private:
  void cycle() override { buffer_.register_on(pd_, IBV_ACCESS_LOCAL_WRITE); }

  ibv_pd& pd_;
  memory::Buffer buffer_;
};

class QpChurner : public Churner {
 public:
  QpChurner(Session& session, uint64_t rate, ibv_pd& pd)
      : Churner(session, rate),
        pd_(pd),
        cq_(verbs::create_cq(*pd.context, 2)),
        transport_(datapath::default_transport_of(session.endpoint().port.provider())) {}

 private:
  void cycle() override {
    verbs::create_qp(
        pd_,
        {.type = transport_.qp_type, .cq = cq_.get(), .operations = transport_.flags_for_sends()});
  }

  ibv_pd& pd_;
  verbs::Cq cq_;
  const datapath::Transport& transport_;
};

class ConnectionChurner : public Churner {
 public:
  ConnectionChurner(Session& session, uint64_t rate, const cm::LinkSettings& settings)
      : Churner(session, rate),
        dialer_(session.endpoint().cm_address(), receive_listener(session), 1, settings, qps_,
                session.stop()) {}

 private:
  void cycle() override {
    cm::dial_windowed(dialer_, 1);
    cm::disconnect_all(dialer_);
    cm::release_all(dialer_);
    cm::throw_first_fault(dialer_.recorder());
  }

  cm::IdleQps qps_;
  cm::RdmaDialer dialer_;
};

class ChurnAcceptor : public Churn {
 public:
  ChurnAcceptor(Session& session, const cm::LinkSettings& settings)
      : acceptor_(session.endpoint().cm_address(), kCapacity, kBacklog, settings, qps_,
                  session.stop()) {
    acceptor_.release_at_once();
    send_listener(session, acceptor_);
  }

  void run(PassState& state) override {
    while (!state.peer_has_finished()) acceptor_.await(20ms);
    cm::throw_first_fault(acceptor_.recorder());
  }

 private:
  // The client holds one at a time, but its next request may overtake the end of the last.
  static constexpr size_t kCapacity = 16;

  cm::IdleQps qps_;
  cm::RdmaAcceptor acceptor_;
};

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
  void hang_up() override { joined_.hang_up(); }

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

std::unique_ptr<Churn> make_load(Session& session, const datapath::Workload& load) {
  return std::make_unique<Load>(session, load);
}

}  // namespace

std::unique_ptr<Churn> make_churn(Session& session, const Config& work, const JoinedQps& joined) {
  if (work.load) return make_load(session, *work.load);
  if (!work.churn) return nullptr;
  const auto [kind, rate] = *work.churn;
  if (kind == ChurnKind::connect) {
    const cm::LinkSettings settings = link_settings(session, work.asked.path);
    if (session.side() == Side::server) return std::make_unique<ChurnAcceptor>(session, settings);
    for (size_t peer = 1; peer < session.peers().size(); ++peer) receive_listener(session, peer);
    return std::make_unique<ConnectionChurner>(session, rate, settings);
  }
  if (session.side() == Side::server) return nullptr;
  if (kind == ChurnKind::mr) return std::make_unique<RegionChurner>(session, rate, joined.pd());
  return std::make_unique<QpChurner>(session, rate, joined.pd());
}

}  // namespace rdmascope::traffic
