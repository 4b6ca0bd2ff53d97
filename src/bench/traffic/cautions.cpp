#include "bench/traffic/cautions.h"

#include <fmt/format.h>

#include <thread>

#include "base/units.h"

namespace rdmascope::bench::traffic {

void warn_about_plan(Session& session, const Plan& plan, const Fabric& fabric) {
  result::Result& result = session.result();
  const bool is_marked_target = plan.uses_marker() && plan.is_target(session.side());
  if (is_marked_target && plan.size > 1 &&
      (plan.asked.registration.relaxed_ordering ||
       ibv_query_qp_data_in_order(fabric.lane(0, 0).qp.get(), IBV_WR_RDMA_WRITE, 0) != 1)) {
    result.warn(
        "nothing promises that a WRITE's bytes land in order here, so its marker may be seen "
        "before the rest; --op write-imm times the whole message");
  }
  if (session.side() == Side::server) return;
  for (const std::string& adjustment : plan.adjustments) result.warn(adjustment);
  if (plan.asked.verify && plan.mode == Mode::ping_pong && !plan.fetches()) {
    result.warn(
        "with --verify a round trip holds the server's checking and filling; leave it out for the "
        "latency alone");
  }
  if (plan.asked.verify && plan.mode == Mode::bandwidth && plan.slots < plan.depth &&
      (plan.iterations == 0 || plan.iterations > uint64_t{plan.slots} * plan.qps)) {
    result.warn(
        "--verify has memory for fewer messages than --depth, so the queues never fill; leave it "
        "out for the bandwidth alone");
  }
}

Waiter::Manner choose_manner(Session& session, const Plan& plan) {
  if (plan.asked.wait == Wait::event) return Waiter::Manner::sleep;
  const Side side = session.side();
  if (!plan.spins(side)) return Waiter::Manner::spin;
  const auto [pinned, near] = session.placement();
  const host::CpuList allowed = host::allowed_cpus();
  const size_t own_cpus = (!pinned.empty() ? pinned : !near.empty() ? near : allowed).size();

  size_t pollers = plan.threads;
  size_t cpus = std::thread::hardware_concurrency();
  for (const Peer& peer : session.peers()) {
    if (peer.shares_kernel && plan.spins(other(side))) pollers += plan.threads;
    // A server that was forked from its client may use the same CPUs, and no others.
    if (!peer.channel->peer_address()) cpus = allowed.size();
  }
  if (plan.threads > own_cpus) {
    pollers = plan.threads;
    cpus = own_cpus;
  }
  if (pollers <= cpus) return Waiter::Manner::spin;
  session.result().warn(fmt::format(
      "{} threads poll on {}, so the figures hold their waits for a CPU; use fewer --threads, or "
      "--wait event",
      pollers, format_count(cpus, "CPU")));
  return Waiter::Manner::yield;
}

void warn_about_pace(Session& session, const Plan& plan, double per_second) {
  if (!plan.asked.rate || per_second == 0 ||
      per_second >= 0.9 * static_cast<double>(*plan.asked.rate)) {
    return;
  }
  session.result().warn(
      fmt::format("the run could not keep --rate {}: it sent {} messages a second, each later than "
                  "the last; lower the rate",
                  format_count(*plan.asked.rate), format_number(per_second)));
}

}  // namespace rdmascope::bench::traffic
