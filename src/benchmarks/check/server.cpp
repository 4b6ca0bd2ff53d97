#include "benchmarks/check/check.h"
#include "flow/joining.h"

namespace rdmascope::benchmarks::check {
namespace {

class CheckServer : CheckEnd {
 public:
  explicit CheckServer(Session& session) : CheckEnd(session) {}

  void run() {
    for (size_t shard = 0; shard < options_.shards(); ++shard) {
      send_listener(session_, acceptors_.emplace_back(
                                  session_.endpoint().cm_address(),
                                  options_.shape_of(shard, Side::server).connections, kBacklog,
                                  settings_, exchanges_[shard], session_.stop()));
    }
    const Finally keep([&] { report(); });
    accept();
    exchange_messages();
    if (options_.migrate) on_each_shard([&](size_t shard) { acceptors_[shard].migrate(); });
    send_own_part();
    const std::vector<uint64_t> ended = handle_events_until<HungUp>().ended;
    wire::require_length(ended, acceptors_.size());
    on_each_shard([&](size_t shard) {
      // On iWARP the kernel answers a disconnect, which may so end there before it is seen here.
      cm::RdmaAcceptor& acceptor = acceptors_[shard];
      acceptor.await_until([&] { return acceptor.counts().ended >= ended[shard]; },
                           settings_.timeout);
      acceptor.release_all();
    });
  }

 private:
  template <typename Kind>
  Kind handle_events_until() {
    Kind heard;
    std::atomic<bool> has_heard = false;
    const size_t shards = acceptors_.size();
    host::run_threads(shards + 1, session_.placement(), session_.stop(), [&](size_t thread) {
      if (thread == shards) {
        heard = session_.channel().receive<Kind>(session_.stop());
        has_heard = true;
      }
      while (!has_heard) acceptors_[thread].await(10ms);
    });
    return heard;
  }

  void accept() {
    const auto is_up = handle_events_until<Dialled>().is_up;
    wire::require_length(is_up, options_.connections);
    on_each_shard([&](size_t shard) {
      const MessageExchange::Shape shape = options_.shape_of(shard, Side::server);
      const auto own = std::string_view(is_up).substr(shape.first_index, shape.connections);
      const auto established = static_cast<uint64_t>(std::ranges::count(own, '1'));
      exchanges_[shard].keep_only(own);
      cm::RdmaAcceptor& acceptor = acceptors_[shard];
      acceptor.await_until([&] { return acceptor.counts().established >= established; },
                           settings_.timeout);
      acceptor.expire_requests();
    });
    session_.channel().exchange(AllConnected(), session_.stop());
  }

  void send_own_part() {
    std::string passed;
    for (const MessageExchange& exchange : exchanges_) {
      for (const bool has_passed : exchange.passed()) passed += has_passed ? '1' : '0';
    }
    session_.channel().send(Exchanged{passed, verified().checked(), verified().corrupt()});
  }

  void report() {
    for (cm::RdmaAcceptor& acceptor : acceptors_) {
      for (const Fault& fault : acceptor.recorder().faults()) session_.add_error(fault);
    }
    report_exchanges();
  }

  std::deque<cm::RdmaAcceptor> acceptors_;
};

}  // namespace

void serve_check(Session& session) { CheckServer(session).run(); }

}  // namespace rdmascope::benchmarks::check
