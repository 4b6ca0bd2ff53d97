#include <fmt/format.h>

#include <deque>

#include "base/finally.h"
#include "benchmarks/connect/tcp.h"
#include "cm/policies.h"
#include "cm/rdma_dialer.h"
#include "compat/cmtime/pass.h"

namespace rdmascope::compat {
namespace {

class DialingPass {
 public:
  DialingPass(Session& session, const Cmtime& cmtime, const Pass& pass)
      : session_(session),
        cmtime_(cmtime),
        pass_(pass),
        shards_(std::min<uint64_t>(cmtime.threads, pass.connections)) {}

  void connect(const host::Address& source, const std::vector<host::Address>& listeners) {
    host::Rendezvous together(shards_.size(), session_.stop());
    on_each_shard([&](size_t shard) {
      set_up(shard, source, listeners);
      cm::Dialer& dialer = *shards_[shard].dialer;
      cm::dial_phased(dialer, {.before_phase = [&](size_t phase) {
                        together.arrive_and_wait();
                        if (phase + 1 < dialer.phases() || cmtime_.wire != Wire::mesh) return;
                        if (shard == 0 && pass_.party != nullptr)
                          pass_.party->meet(Barrier::prepared, pass_.patience_with_busy_peer());
                        together.arrive_and_wait();
                      }});
    });
  }

  // Only the 2013 server takes connections again that it has had.
  bool came_too_early() const {
    const cm::Tally all = total();
    return pass_.party == nullptr && found_no_listener(all) &&
           (!cmtime_.over_tcp || sum_of(&cm::Dialer::completed) == 0);
  }

  void finish() {
    require_all();
    pass_.meet(Barrier::connected);
    // The old tool's TCP baseline only closes.
    if (!cmtime_.over_tcp) on_each_shard([&](size_t at) { cm::hang_up_all(*shards_[at].dialer); });
    cm::throw_first_fault(total());
    pass_.meet(Barrier::disconnected);
    on_each_shard([&](size_t shard) { cm::release_all(*shards_[shard].dialer); });
  }

  void report() const {
    result::Result& result = session_.result();
    cm::Tally all = total();
    const uint64_t completed = sum_of(&cm::Dialer::completed);
    result.parameters["threads"] = shards_.size();
    result.elapsed_ns = all[cm::Step::full_connect].span();
    result.metrics = {{"completed", completed},
                      {"failed", sum_of(&cm::Dialer::failed)},
                      {"resolve_retries", sum_of(&cm::Dialer::resolve_retries)},
                      {"connections_per_second", per_second(completed, result.elapsed_ns)}};
    all.report("client", result);
  }

 private:
  struct Shard {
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
    link.server_hangs_up = cmtime_.over_tcp;
    auto& [qps, dialer] = shards_[shard];
    if (cmtime_.over_tcp) {
      dialer = std::make_unique<benchmarks::connect::TcpDialer>(source, listeners.front(), slots, link,
                                                    session_.stop());
      return;
    }
    auto rdma = std::make_unique<cm::RdmaDialer>(source, listeners.front(), slots, link, qps,
                                                 session_.stop());
    rdma->spread_over(std::move(listeners));
    dialer = std::move(rdma);
  }

  void require_all() const {
    cm::Tally all = total();
    const uint64_t completed = sum_of(&cm::Dialer::completed);
    const bool server_counts = cmtime_.wire != Wire::of_2013 || cmtime_.over_tcp;
    // A server that has taken the warm-up or a part of these can be reached.
    const bool was_reached = completed > 0 || (pass_.party != nullptr && pass_.connections > 1);
    if (server_counts && was_reached && all[cm::Step::cm_connect].failed() > 0) {
      throw Error(other_count_fault(
          fmt::format("only {} of {} connections were made", completed, pass_.connections), false));
    }
    cm::throw_first_fault(all);
  }

  cm::Tally total() const {
    cm::Tally all;
    for (const Shard& shard : shards_) {
      if (shard.dialer) all.merge(shard.dialer->tally());
    }
    return all;
  }

  uint64_t sum_of(uint64_t (cm::Dialer::*count)() const) const {
    uint64_t sum = 0;
    for (const Shard& shard : shards_) sum += shard.dialer ? (*shard.dialer.*count)() : 0;
    return sum;
  }

  Session& session_;
  const Cmtime& cmtime_;
  const Pass& pass_;
  std::deque<Shard> shards_;
};

}  // namespace

void dial_pass(Session& session, const Cmtime& cmtime, const Pass& pass,
               const host::Address& source, const std::vector<host::Address>& listeners) {
  const Deadline deadline = Deadline::after(pass.link.timeout);
  for (bool is_last = false; !is_last;) {
    DialingPass dialing(session, cmtime, pass);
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

}  // namespace rdmascope::compat
