#include <fmt/format.h>

#include <deque>

#include "base/finally.h"
#include "benchmarks/connect/metrics.h"
#include "benchmarks/connect/tcp.h"
#include "cm/policies.h"
#include "cm/rdma_dialer.h"
#include "compat/cmtime/pass.h"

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
                        if (phase + 1 < dialer.phases() || settings_.wire != Wire::mesh) return;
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
      on_each_shard([&](size_t at) { cm::hang_up_all(*shards_[at].dialer); });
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
    if (server_counts && was_reached && all[cm::Step::cm_connect].failed() > 0) {
      throw Error(other_count_fault(
          fmt::format("only {} of {} connections were made", completed, pass_.connections), false));
    }
    cm::throw_first_fault(all);
  }

  cm::StepRecorder total() const {
    cm::StepRecorder all;
    for (const DialerShard& shard : shards_) {
      if (shard.dialer) all.merge(shard.dialer->tally());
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
};

}  // namespace

void dial_pass(Session& session, const Settings& settings, const PassSettings& pass,
               const host::Address& source, const std::vector<host::Address>& listeners) {
  const Deadline deadline = Deadline::after(pass.link.timeout);
  for (bool is_last = false; !is_last;) {
    DialingPass dialing(session, settings, pass);
    is_last = true;
    const Finally keep([&] {
      if (is_last) dialing.report();
    });
    dialing.connect(source, listeners);
    if (!dialing.came_too_early() || deadline.expired()) {
      dialing.finish();
    } else {
      session.stop().sleep_until(Deadline::after(100ms));
      is_last = false;
    }
  }
}

}  // namespace rdmascope::compat::cmtime
