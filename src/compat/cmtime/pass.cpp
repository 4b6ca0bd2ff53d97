#include "compat/cmtime/pass.h"

#include <fmt/format.h>

#include <deque>

#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/tcp.h"
#include "cm/policies.h"
#include "cm/rdma_dialer.h"

namespace rdmascope::compat::cmtime {
namespace {

class DialingPass {
 public:
  DialingPass(Session& session, const Settings& settings, const PassSettings& pass)
      : session_(session),
        settings_(settings),
        pass_(pass),
        shards_(std::min<uint64_t>(settings.threads, pass.connections)) {}

  void connect(const host::Address& source, const std::vector<host::Address>& listeners) {
    host::Rendezvous together(shards_.size(), session_.stop());
    on_each_shard([&](size_t shard) {
      set_up(shard, source, listeners);
      cm::Dialer& dialer = *shards_[shard].dialer;
      cm::dial_phased(dialer, {.before_phase = [&](size_t phase) {
                        together.arrive_and_wait();
                        if (phase + 1 < dialer.phases()) return;
                        if (settings_.over_tcp && pass_.channel == nullptr)
                          dial_first_alone(shard, together);
                        if (settings_.wire != Wire::mesh) return;
                        if (shard == 0 && pass_.channel != nullptr)
                          pass_.channel->wait_at(Barrier::prepared, pass_.timeout_for_busy_peer());
                        together.arrive_and_wait();
                      }});
    });
  }

  // Only the 2013 server takes connections again that it has had.
  bool came_too_early() const {
    return pass_.channel == nullptr && found_no_listener(total()) &&
           (!settings_.over_tcp || sum_of(&cm::Dialer::completed) == 0);
  }

  void finish() {
    require_all();
    pass_.wait_at(Barrier::connected);
    // The old tool's TCP baseline only closes.
    if (!settings_.over_tcp)
      on_each_shard([&](size_t at) { cm::disconnect_all(*shards_[at].dialer); });
    cm::throw_first_fault(total());
    pass_.wait_at(Barrier::disconnected);
    on_each_shard([&](size_t shard) { cm::release_all(*shards_[shard].dialer); });
  }

  void report() const {
    result::Result& result = session_.result();
    cm::StepRecorder all = total();
    const uint64_t completed = sum_of(&cm::Dialer::completed);
    result.parameters["threads"] = shards_.size();
    result.elapsed_ns = all[cm::Step::full_connect].span();
    result.set(kCompleted, completed);
    result.set(kFailed, sum_of(&cm::Dialer::failed));
    result.set(benchmarks::connect::kResolveRetries, sum_of(&cm::Dialer::resolve_retries));
    result.set(benchmarks::connect::kConnectionsPerSecond,
               per_second(completed, result.elapsed_ns));
    all.report(Side::client, result);
  }

 private:
  struct DialerShard {
    cm::IdleQps qps;
    std::unique_ptr<cm::Dialer> dialer;
  };

  void on_each_shard(const std::function<void(size_t)>& work) {
    host::run_threads(shards_.size(), session_.placement(), session_.stop(), work);
  }

  // A server that starts to listen amid a pass would get only a part of its count.
  void dial_first_alone(size_t shard, host::Rendezvous& together) {
    cm::Dialer& dialer = *shards_[shard].dialer;
    if (shard == 0 && dialer.state(0) == cm::SlotState::ready) {
      dialer.advance(0);
      while (dialer.pending() > 0) dialer.await();
      if (found_no_listener(dialer.recorder())) refusal_ = dialer.recorder().faults().back();
    }
    together.arrive_and_wait();
    for (size_t slot = 0; refusal_ && slot < dialer.capacity(); ++slot) {
      if (dialer.state(slot) != cm::SlotState::ready) continue;
      dialer.release(slot);
      dialer.abandon(1, *refusal_);
    }
  }

  void set_up(size_t shard, const host::Address& source, std::vector<host::Address> listeners) {
    const uint64_t slots = host::share_of(pass_.connections, shard, shards_.size());
    uint64_t first = 0;
    for (size_t earlier = 0; earlier < shard; ++earlier)
      first += host::share_of(pass_.connections, earlier, shards_.size());
    // Each shard goes on where the one before it ends, so every listener gets its exact count.
    std::rotate(listeners.begin(),
                listeners.begin() + static_cast<ptrdiff_t>(first % listeners.size()),
                listeners.end());
    cm::LinkSettings link = pass_.link;
    if (link.first_qp_number) *link.first_qp_number += static_cast<uint32_t>(first);
    link.server_hangs_up = settings_.over_tcp;
    auto& [qps, dialer] = shards_[shard];
    if (settings_.over_tcp) {
      dialer = std::make_unique<benchmarks::connect::TcpDialer>(source, listeners.front(), slots,
                                                                link, session_.stop());
      return;
    }
    auto rdma = std::make_unique<cm::RdmaDialer>(source, listeners.front(), slots, link, qps,
                                                 session_.stop());
    rdma->spread_over(std::move(listeners));
    dialer = std::move(rdma);
  }

  void require_all() const {
    cm::StepRecorder all = total();
    const uint64_t completed = sum_of(&cm::Dialer::completed);
    const bool server_counts = settings_.wire != Wire::of_2013 || settings_.over_tcp;
    // A server that has taken the warm-up or a part of these can be reached.
    const bool was_reached = completed > 0 || (pass_.channel != nullptr && pass_.connections > 1);
    if (server_counts && was_reached && all[cm::Step::cm_connect].failed() > 0)
      throw too_few_made(completed, pass_.connections);
    cm::throw_first_fault(all);
  }

  cm::StepRecorder total() const {
    cm::StepRecorder all;
    for (const DialerShard& shard : shards_) {
      if (shard.dialer) all.merge(shard.dialer->recorder());
    }
    return all;
  }

  uint64_t sum_of(uint64_t (cm::Dialer::*count)() const) const {
    uint64_t sum = 0;
    for (const DialerShard& shard : shards_) sum += shard.dialer ? (*shard.dialer.*count)() : 0;
    return sum;
  }

  Session& session_;
  const Settings& settings_;
  const PassSettings& pass_;
  std::deque<DialerShard> shards_;
  std::optional<Fault> refusal_;
};

// The TCP channel is looked at only after this long without an event, which keeps it off the clock.
constexpr Duration kQuietTime = 100ms;

void await_connections(const PassSettings& pass, cm::Acceptor& acceptor) {
  const cm::Acceptor::Counts& counts = acceptor.counts();
  bool client_is_done = false;
  const auto is_over = [&] {
    if (counts.failed > 0) return true;
    if (pass.channel == nullptr || acceptor.quiet_for() < kQuietTime) return false;
    if (pass.channel->has_lost_a_peer()) return true;
    client_is_done = pass.channel->is_awaited() && counts.requested < pass.connections;
    return client_is_done;
  };
  while (pass.channel == nullptr && counts.requested == 0) acceptor.await();
  if (acceptor.await_until([&] { return counts.requested > 0 || is_over(); },
                           pass.timeout_for_busy_peer())) {
    acceptor.await_until([&] { return counts.established >= pass.connections || is_over(); },
                         pass.link.timeout);
  }
  acceptor.expire_requests();
  cm::throw_first_fault(acceptor.recorder());
  if (counts.established >= pass.connections) return;
  Fault fault = other_count_fault(
      fmt::format("only {} of {} connections came", counts.established, pass.connections),
      client_is_done);
  if (counts.requested == 0) {
    fault.cause = "the other end has failed or stopped, or its RDMA packets do not arrive";
    fault.remedy = "read the other end's output; rdmascope doctor PEER finds where packets stop";
  }
  throw Error(fault);
}

// A client that makes more connections than this end expects shows itself here.
void refuse_more(const PassSettings& pass, cm::Acceptor& acceptor) {
  while (acceptor.await(0ns)) continue;
  refuse_surplus(acceptor, pass.connections);
  cm::throw_first_fault(acceptor.recorder());
}

// The window runs from the first request to the last established connection.
void report_accepted(Session& session, cm::Acceptor& acceptor) {
  result::Result& result = session.result();
  cm::StepRecorder& recorder = acceptor.recorder();
  stats::Recorder window = recorder[cm::Step::request_to_accept];
  window.merge(recorder[cm::Step::accept]);
  window.merge(recorder[cm::Step::accept_to_established]);
  result.elapsed_ns = window.span();
  result.set(kCompleted, acceptor.counts().established);
  result.set(kFailed, acceptor.counts().failed);
  recorder.report(Side::server, result);
}

}  // namespace

void dial_pass(Session& session, const Settings& settings, const PassSettings& pass,
               const host::Address& source, const std::vector<host::Address>& listeners) {
  const Deadline deadline = Deadline::after(pass.link.timeout);
  while (true) {
    DialingPass dialing(session, settings, pass);
    bool is_last = true;
    const Finally keep([&] {
      if (is_last) dialing.report();
    });
    dialing.connect(source, listeners);
    if (!dialing.came_too_early() || deadline.expired()) return dialing.finish();
    session.stop().sleep_until(Deadline::after(100ms));
    is_last = false;
  }
}

void accept_pass(Session& session, const Settings& settings, const PassSettings& pass,
                 cm::Acceptor& acceptor) {
  const cm::Acceptor::Counts& counts = acceptor.counts();
  const Finally keep([&] {
    report_accepted(session, acceptor);
    session.result().set(benchmarks::connect::kConnectionsPerSecond,
                         per_second(counts.established, session.result().elapsed_ns));
  });
  if (settings.wire == Wire::mesh && pass.channel != nullptr)
    pass.channel->wait_at(Barrier::prepared, pass.timeout_for_busy_peer());
  try {
    await_connections(pass, acceptor);
  } catch (const Error&) {
    if (counts.requested <= pass.connections) throw;
  }
  refuse_more(pass, acceptor);
  pass.wait_at(Barrier::connected, [&] { refuse_more(pass, acceptor); });
  acceptor.await_until([&] { return counts.ended >= counts.established; }, pass.link.timeout);
  if (counts.ended >= counts.established) pass.wait_at(Barrier::disconnected);
  acceptor.release_all();
  refuse_more(pass, acceptor);
}

void accept_for_ever(Session& session, cm::Acceptor& acceptor) {
  const Finally keep([&] { report_accepted(session, acceptor); });
  acceptor.release_at_once();
  while (true) acceptor.await();
}

}  // namespace rdmascope::compat::cmtime
