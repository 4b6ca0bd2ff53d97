#include <deque>
#include <list>

#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/options.h"
#include "benchmarks/connect/tcp.h"
#include "benchmarks/connect/trace.h"
#include "cm/rdma_acceptor.h"
#include "flow/joining.h"

namespace rdmascope::benchmarks::connect {
namespace {

Error out_of_bounds() {
  return Error({.message = "the client asked for more than its options allow",
                .cause = "its rounds do not match its parameters",
                .remedy = kSameVersion});
}

class ServerRound {
 public:
  ServerRound(Session& session, const Options& options, const Agreement& agreed,
              const OpenRound& request)
      : session_(session),
        options_(options),
        agreed_(agreed),
        slots_(request.slots),
        is_sustained_(request.is_sustained),
        is_measured_(request.is_measured),
        traced_(std::min(request.traced, kMostTraced)) {
    const uint64_t shards = request.shards;
    if (shards < 1 || shards > options.common.threads) throw out_of_bounds();
    while (shards_.size() < shards) shards_.emplace_back(options);
  }

  uint64_t slots() const { return slots_; }
  bool is_measured() const { return is_measured_; }

  void open() {
    serve([&](size_t index) { listen(index); },
          [&](ListenerShard& shard) { await_connections(shard); },
          [&] {
            std::vector<uint16_t> ports;
            for (const ListenerShard& shard : shards_) ports.push_back(shard.acceptor->port());
            session_.channel().send(RoundListens{ports});
            const std::vector<uint64_t> established =
                session_.channel().receive<RoundDialled>(session_.stop()).established;
            for (size_t index = 0; index < shards_.size(); ++index)
              shards_[index].expected = established.at(index);
          });
    session_.channel().send(RoundEstablished());
  }

  void close() {
    serve([](size_t /*index*/) {},
          [&](ListenerShard& shard) {
            const cm::Acceptor::Counts& counts = shard.acceptor->counts();
            while (counts.ended < counts.established &&
                   (shard.acceptor->await() || !client_has_finished_))
              continue;
          },
          [&] {
            session_.channel().send(CloseRound());
            session_.channel().receive<RoundReleased>(session_.stop());
          });
    // Only now, so that on one host the two ends' destroys do not slow each other.
    host::run_threads(shards_.size(), session_.placement(), session_.stop(),
                      [&](size_t index) { shards_[index].acceptor->release_all(); });
    result::Result measured;
    report(measured);
    std::vector<ServerTrace> traces;
    for (const ListenerShard& shard : shards_)
      traces.push_back(flattened(shard.acceptor->recorder().trace()));
    session_.channel().send(
        RoundClosed{std::move(measured.steps), std::move(measured.errors), std::move(traces)});
  }

  void report(result::Result& into) const {
    cm::StepRecorder total;
    for (const ListenerShard& shard : shards_) {
      if (shard.acceptor) total.merge(shard.acceptor->recorder());
    }
    total.report(Side::server, into);
  }

 private:
  struct ListenerShard {
    explicit ListenerShard(const Options& options)
        : qps(options.queue_depth, options.private_data) {}

    cm::IdleQps qps;
    std::unique_ptr<cm::Acceptor> acceptor;
    std::atomic<uint64_t> expected = 0;
  };

  // Runs `work` on each shard's thread, and `talk` with the client on another, once all are set up.
  void serve(const std::function<void(size_t)>& set_up,
             const std::function<void(ListenerShard&)>& work, const std::function<void()>& talk) {
    client_has_finished_ = false;
    host::Rendezvous together(shards_.size() + 1, session_.stop());
    host::run_threads(shards_.size() + 1, session_.placement(), session_.stop(), [&](size_t index) {
      if (index < shards_.size()) set_up(index);
      together.arrive_and_wait();
      if (index < shards_.size()) {
        work(shards_[index]);
      } else {
        talk();
        client_has_finished_ = true;
      }
    });
  }

  void listen(size_t index) {
    ListenerShard& shard = shards_[index];
    const size_t share = host::share_of(slots_, index, shards_.size());
    // In a sustained load the client may reuse a slot just before this end has freed its own.
    const size_t slots = is_sustained_ ? share + 64 : share;
    const auto backlog = static_cast<int>(options_.backlog);
    if (options_.is_rdma()) {
      shard.acceptor = std::make_unique<cm::RdmaAcceptor>(agreed_.local, slots, backlog,
                                                          agreed_.link, shard.qps, session_.stop());
    } else {
      shard.acceptor = std::make_unique<TcpAcceptor>(agreed_.local, slots, backlog, agreed_.link,
                                                     session_.stop());
    }
    if (is_sustained_) shard.acceptor->release_at_once();
    shard.acceptor->recorder().trace_first(traced_by_each(traced_, shards_.size()));
    if (options_.is_rdma()) warm_heap(slots);
    shard.expected = is_sustained_ ? options::kMax : share;
  }

  void await_connections(ListenerShard& shard) {
    cm::Acceptor& acceptor = *shard.acceptor;
    while (acceptor.counts().established < shard.expected) {
      // Until it has finished, the client keeps the deadlines: it may be busy making QPs.
      if (!acceptor.await() && client_has_finished_ &&
          acceptor.quiet_for() > options_.common.timeout) {
        acceptor.expire_requests();
        return;
      }
    }
  }

  Session& session_;
  const Options& options_;
  const Agreement& agreed_;
  uint64_t slots_;
  bool is_sustained_;
  bool is_measured_;
  uint64_t traced_;
  std::deque<ListenerShard> shards_;
  std::atomic<bool> client_has_finished_ = false;
};

void serve_rounds(Session& session, const Options& options, const Agreement& agreed,
                  std::list<ServerRound>& rounds) {
  uint64_t room = options.most_at_once() + options.standing;
  while (true) {
    const auto request = session.channel().receive_until(Deadline::after(1min), session.stop());
    if (!request) continue;  // the channel's heartbeat bounds this
    if (request->is<NoMoreRounds>()) return;
    if (request->is<OpenRound>() && rounds.size() < 2 && request->as<OpenRound>().slots <= room) {
      room -= rounds.emplace_back(session, options, agreed, request->as<OpenRound>()).slots();
      rounds.back().open();
    } else if (request->is<CloseRound>() && !rounds.empty()) {
      rounds.back().close();
      room += rounds.back().slots();
      rounds.pop_back();
    } else if (request->is<ClockReading>()) {
      session.channel().send(ClockReading{Clock::now()});
    } else {
      session.stop().check();
      throw out_of_bounds();
    }
  }
}

}  // namespace

void run_server(Session& session) {
  const Options options = session.options<Options>().in_force();
  const Agreement agreed = agree(session, options);
  std::list<ServerRound> rounds;
  const Finally keep_results([&] {
    if (rounds.empty()) return;
    result::Result so_far;
    rounds.back().report(so_far);
    for (Fault& fault : so_far.errors) session.add_error(std::move(fault));
    if (!rounds.back().is_measured()) return;
    for (result::Step& step : so_far.steps) session.result().add_step(std::move(step));
  });
  serve_rounds(session, options, agreed, rounds);
}

}  // namespace rdmascope::benchmarks::connect
