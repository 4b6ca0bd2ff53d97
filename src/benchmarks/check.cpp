#include "benchmarks/check.h"

#include "base/units.h"
#include "cm/policies.h"
#include "datapath/device_limits.h"
#include "flow/joining.h"
#include "traffic/warnings.h"

namespace rdmascope::benchmarks::check {
namespace {

struct CheckOptions {
  uint32_t connections = 1;
  uint64_t messages = 10;
  uint32_t size = 100;
  bool migrate = false;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    table.count("connections", connections, "the number of connections")
        .range(1, 1'000'000)
        .sweep();
    table.count("messages", messages, "messages in each direction on each connection")
        .range(0, 1'000'000'000'000);
    table.size("size", size, "bytes in a message").range(0, kGiB).sweep();
    table.flag("migrate", migrate, "move every id to a new event channel before disconnecting");
    path.describe(table);
    common.describe(table);
  }

  size_t shards() const { return std::min(connections, common.threads); }

  MessageExchange::Shape shape_of(size_t shard, Side side) const {
    const size_t before =
        shard * (connections / shards()) + std::min(shard, connections % shards());
    return {.side = side,
            .connections = host::share_of(connections, shard, shards()),
            .messages = messages,
            .size = size,
            .first_index = static_cast<uint32_t>(before)};
  }
};

struct QpNumbers {
  std::vector<uint32_t> numbers;
  MESSAGE("numbers", numbers)
};

/// What the two ends of a check have in common.
class CheckEnd {
 protected:
  /// Chooses the port, and agrees on the MTU.
  explicit CheckEnd(Session& session)
      : session_(session),
        options_(session.options<CheckOptions>()),
        settings_(link_settings(session, options_.path)) {
    ports_ = exchange_ports(session, 0, [&](const verbs::Endpoint& own) {
      datapath::require_within("--size", options_.size, "max_msg_sz",
                               own.port.attributes.max_msg_sz);
      // It throws for a port that rdma_cm cannot use.
      if (own.port.provider().has_cm || options_.migrate) own.cm_address();
    });
    settings_.path.mtu = ports_.mtu_bytes(options_.path);
    session.result().settle(PathInForce{.mtu = settings_.path.mtu});
    for (size_t shard = 0; shard < options_.shards(); ++shard) {
      MessageExchange::Shape shape = options_.shape_of(shard, session.side());
      shape.transport = &datapath::default_transport_of(session.endpoint().port.provider());
      exchanges_.emplace_back(shape, session.stop());
    }
  }

  bool has_cm() const { return session_.endpoint().port.provider().has_cm; }

  void join_without_cm() {
    const datapath::Route route = route_between(session_, ports_, options_.path);
    ibv_context& context = device_.emplace(session_.endpoint().port.device).context();
    for (MessageExchange& exchange : exchanges_) {
      exchange.join(context, route, [&](const std::vector<uint32_t>& own) {
        auto [peers] = session_.channel().exchange(QpNumbers{own}, session_.stop());
        wire::require_length(peers, own.size());
        return peers;
      });
    }
  }

  void on_each_shard(const std::function<void(size_t)>& work) {
    host::run_threads(options_.shards(), session_.placement(), session_.stop(), work);
  }

  void exchange_messages() {
    // iWARP needs the client to send first.
    const verbs::Port& port = session_.endpoint().port;
    const bool sends_first = session_.side() == (port.is_iwarp ? Side::client : Side::server);
    // A slow link may need longer than --timeout for the first of many large messages.
    const Duration longest_wait = datapath::silence_limit(
        settings_.timeout, port.is_software(), 2.0 * options_.connections * options_.size);
    try {
      on_each_shard([&](size_t shard) { exchanges_[shard].run(sends_first, longest_wait); });
    } catch (const Error& error) {
      ibv_context* context = exchanges_.front().context();
      if (context == nullptr) throw;
      throw Error(traffic::with_evidence(error.fault(), session_, *context));
    }
  }

  /// Adds this end's failed completions and its damage to the result.
  void report_exchanges() {
    for (const MessageExchange& exchange : exchanges_) {
      for (const Fault& fault : exchange.faults()) {
        session_.add_error(traffic::with_evidence(fault, session_, *exchange.context()));
      }
    }
    if (const auto fault = verified().fault()) session_.add_error(*fault);
  }

  /// It has counted every message that this end received.
  datapath::Verifier verified() const {
    datapath::Verifier all;
    for (const MessageExchange& exchange : exchanges_) all.merge(exchange.verifier());
    return all;
  }

  Session& session_;
  const CheckOptions options_;
  cm::LinkSettings settings_;
  ExchangedPorts ports_;
  std::optional<verbs::Device> device_;
  std::deque<MessageExchange> exchanges_;
};

struct HungUp {
  std::vector<uint64_t> ended;  // by shard
  MESSAGE("hung up", ended)
};

/// The server's part of the exchange.
struct Exchanged {
  std::string passed;  // as `is_up`
  uint64_t messages = 0;
  uint64_t corrupt = 0;
  MESSAGE("exchanged", passed, messages, corrupt)
};

struct AllConnected {
  MESSAGE("connected")
};

struct Dialled {
  /// A character for each connection, '1' or '0', so that a million fit one message.
  std::string is_up;
  MESSAGE("dialled", is_up)
};

Needs check_needs(const Json& parameters) {
  constexpr uint64_t kQueueBytes = 16 * kKiB;
  const auto options = options::from_json<CheckOptions>(parameters);
  Needs needs{.memory_bytes = kQueueBytes * options.connections,
              .connections = options.connections,
              .threads = options.shards()};
  for (size_t shard = 0; shard < options.shards(); ++shard) {
    needs.memory_bytes += MessageExchange::memory_bytes(options.shape_of(shard, Side::server));
  }
  return needs;
}

class CheckClient : CheckEnd {
 public:
  explicit CheckClient(Session& session) : CheckEnd(session), passed_(options_.connections) {}

  void run() {
    for (size_t shard = 0; shard < options_.shards() && has_cm(); ++shard) {
      dialers_.emplace_back(session_.endpoint().cm_address(), receive_listener(session_),
                            options_.shape_of(shard, Side::client).connections, settings_,
                            exchanges_[shard], session_.stop());
    }
    if (!has_cm()) join_without_cm();
    session_.await_start();
    const uint64_t start = Clock::now();
    const Finally keep([&] {
      session_.result().elapsed_ns = Clock::now() - start;
      report();
    });
    if (has_cm()) dial();
    session_.channel().exchange(AllConnected(), session_.stop());
    session_.progress().begin("exchanging messages");
    exchange_messages();
    receive_servers_part();
    if (has_cm()) return hang_up();
    for (size_t shard = 0; shard < options_.shards(); ++shard) note_passed(shard);
    session_.channel().send(HungUp());
  }

 private:
  void dial() {
    session_.progress().begin("connecting", options_.connections);
    const cm::Observer observer{
        .progress = [&](uint64_t moved) { session_.progress().advance(moved); }};
    const size_t window = std::max<size_t>(kDialWindow / dialers_.size(), 1);
    on_each_shard([&](size_t shard) { cm::dial_windowed(dialers_[shard], window, observer); });
    std::string is_up;
    for (const cm::RdmaDialer& dialer : dialers_) {
      for (size_t slot = 0; slot < dialer.capacity(); ++slot) {
        is_up += dialer.state(slot) == cm::SlotState::established ? '1' : '0';
      }
    }
    session_.channel().send(Dialled{is_up});
  }

  void receive_servers_part() {
    const auto [passed, messages, corrupt] = session_.channel().receive<Exchanged>(session_.stop());
    wire::require_length(passed, options_.connections);
    passed_on_server_ = passed;
    on_server_ = {messages, corrupt};
  }

  void hang_up() {
    session_.progress().begin("disconnecting");
    std::vector<uint64_t> ended(dialers_.size());
    on_each_shard([&](size_t shard) {
      cm::RdmaDialer& dialer = dialers_[shard];
      if (options_.migrate) dialer.migrate();
      if (std::ranges::count(exchanges_[shard].faults(), Symptom::no_answer, &Fault::symptom) > 0)
        dialer.note_silence();
      cm::disconnect_all(dialer);
      ended[shard] = dialer.count(cm::SlotState::ended);
      note_passed(shard);
      cm::release_all(dialer);
    });
    session_.channel().send(HungUp{ended});
  }

  void note_passed(size_t shard) {
    const std::vector<bool> exchanged = exchanges_[shard].passed();
    const size_t first = options_.shape_of(shard, Side::client).first_index;
    for (size_t slot = 0; slot < exchanged.size(); ++slot) {
      const bool has_ended =
          dialers_.empty() || dialers_[shard].state(slot) == cm::SlotState::ended;
      passed_[first + slot] =
          static_cast<char>(exchanged[slot] && passed_on_server_[first + slot] == '1' && has_ended);
    }
  }

  uint64_t failed_so_far() const {
    uint64_t failed = 0;
    for (const cm::RdmaDialer& dialer : dialers_) failed += dialer.failed();
    for (const MessageExchange& exchange : exchanges_) failed += exchange.failed();
    return failed;
  }

  void report() {
    for (cm::RdmaDialer& dialer : dialers_) {
      for (const Fault& fault : dialer.recorder().faults()) session_.add_error(fault);
    }
    report_exchanges();
    const auto completed = static_cast<uint64_t>(std::ranges::count(passed_, 1));
    session_.result().set(kCompleted, completed);
    session_.result().set(kFailed, session_.stop().interrupt().is_raised()
                                       ? failed_so_far()
                                       : options_.connections - completed);
    if (on_server_ || verified().checked() > 0) {
      session_.result().set(kMessages,
                            verified().checked() + (on_server_ ? on_server_->received : 0));
    }
    if (!on_server_ && verified().checked() > 0) {
      session_.result().warn(
          "the server never reported, so only the client's messages are counted");
    }
    // That this end saw no damage says nothing of the other.
    const uint64_t corrupt = verified().corrupt() + (on_server_ ? on_server_->corrupt : 0);
    if (on_server_ || corrupt > 0) session_.result().set(kCorrupt, corrupt);
    if (completed < options_.connections && session_.result().status == result::Status::ok) {
      session_.result().status = result::Status::failed;  // the server says why
    }
  }

  std::deque<cm::RdmaDialer> dialers_;
  std::vector<char> passed_;  // not of bools, since the shards write it at once
  std::string passed_on_server_;
  struct ServerCounts {
    uint64_t received;
    uint64_t corrupt;
  };
  std::optional<ServerCounts> on_server_;
};

class CheckServer : CheckEnd {
 public:
  explicit CheckServer(Session& session) : CheckEnd(session) {}

  void run() {
    for (size_t shard = 0; shard < options_.shards() && has_cm(); ++shard) {
      send_listener(session_, acceptors_.emplace_back(
                                  session_.endpoint().cm_address(),
                                  options_.shape_of(shard, Side::server).connections, kBacklog,
                                  settings_, exchanges_[shard], session_.stop()));
    }
    const Finally keep([&] { report(); });
    has_cm() ? accept() : join_without_cm();
    session_.channel().exchange(AllConnected(), session_.stop());
    exchange_messages();
    if (options_.migrate) on_each_shard([&](size_t shard) { acceptors_[shard].migrate(); });
    send_own_part();
    const std::vector<uint64_t> ended = handle_events_until<HungUp>().ended;
    wire::require_length(ended, acceptors_.size());
    if (!has_cm()) return;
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

void run_check(Session& session) {
  result::Result& result = session.result();
  const Finally if_never_started([&] {
    if (result.has(kCompleted)) return;
    result.set(kCompleted, 0);
    result.set(kFailed, session.stop().interrupt().is_raised()
                            ? 0
                            : session.options<CheckOptions>().connections);
    result.set(kMessages, 0);
    result.set(kCorrupt, 0);
  });
  CheckClient(session).run();
}

void serve_check(Session& session) { CheckServer(session).run(); }

}  // namespace

const Benchmark kBenchmark{.name = "check",
                           .summary = "pass or fail: many connections exchange verified messages",
                           .example = "rdmascope check node7 --connections 100",
                           .describe = options::describe<CheckOptions>,
                           .declared = &kDeclared,
                           .validate =
                               [](const Json& parameters) {
                                 options::from_json<CheckOptions>(parameters).path.validate();
                               },
                           .needs = check_needs,
                           .run = run_check,
                           .serve = serve_check,
                           .runs_on_all_ports = true};

}  // namespace rdmascope::benchmarks::check
