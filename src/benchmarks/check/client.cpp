#include "benchmarks/check/check.h"
#include "benchmarks/check/metrics.h"
#include "cm/policies.h"
#include "flow/joining.h"

namespace rdmascope::benchmarks::check {
namespace {

class CheckClient : CheckEnd {
 public:
  explicit CheckClient(Session& session) : CheckEnd(session), passed_(options_.connections) {}

  void run() {
    for (size_t shard = 0; shard < options_.shards(); ++shard) {
      dialers_.emplace_back(session_.endpoint().cm_address(), receive_listener(session_),
                            options_.shape_of(shard, Side::client).connections, settings_,
                            exchanges_[shard], session_.stop());
    }
    session_.await_start();
    const uint64_t start = Clock::now();
    const Finally keep([&] {
      session_.result().elapsed_ns = Clock::now() - start;
      report();
    });
    dial();
    session_.progress().begin("exchanging messages");
    exchange_messages();
    receive_servers_part();
    hang_up();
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
    session_.channel().exchange(AllConnected(), session_.stop());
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
      const std::vector<bool> exchanged = exchanges_[shard].passed();
      const size_t first = options_.shape_of(shard, Side::client).first_index;
      for (size_t slot = 0; slot < exchanged.size(); ++slot) {
        passed_[first + slot] =
            static_cast<char>(exchanged[slot] && passed_on_server_[first + slot] == '1' &&
                              dialer.state(slot) == cm::SlotState::ended);
      }
      cm::release_all(dialer);
    });
    session_.channel().send(HungUp{ended});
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

}  // namespace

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

}  // namespace rdmascope::benchmarks::check
