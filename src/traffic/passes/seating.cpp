#include "traffic/passes/seating.h"

#include <fmt/format.h>

#include <thread>

#include "base/units.h"

namespace rdmascope::traffic {
namespace {

struct Crowd {
  size_t threads;
  size_t cpus;
};

size_t busy_threads(const Plan& plan, Side side) {
  const bool churns = plan.churn && side == Side::client;
  return (plan.spins(side) ? plan.threads : 0) + (churns ? 1 : 0);
}

Crowd crowd_on_host(const Session& session, const Plan& plan) {
  Crowd crowd{busy_threads(plan, session.side()), std::thread::hardware_concurrency()};
  for (const Peer& peer : session.peers()) {
    if (peer.shares_kernel) crowd.threads += busy_threads(plan, other(session.side()));
    // A server that was forked from its client may use the same CPUs, and no others.
    if (!peer.channel->peer_address()) crowd.cpus = host::allowed_cpus().size();
  }
  return crowd;
}

}  // namespace

Seating choose_seating(Session& session, const Plan& plan, bool peer_is_pinned) {
  const Side side = session.side();
  const host::Placement placement = session.placement();
  if (plan.asked.wait == Wait::event) return {placement, Waiter::Manner::sleep};
  if (!plan.spins(side)) return {placement};

  host::CpuList cpus = placement.pinned.empty() ? placement.near : placement.pinned;
  if (cpus.empty()) cpus = host::allowed_cpus();
  Crowd crowd{busy_threads(plan, side), cpus.size()};
  if (crowd.threads <= crowd.cpus) crowd = crowd_on_host(session, plan);
  if (crowd.threads > crowd.cpus) {
    session.result().warn(fmt::format(
        "{} busy threads share {}, so the figures hold their waits for a CPU; use fewer --threads, "
        "or --wait event",
        crowd.threads, format_count(crowd.cpus, "CPU")));
    return {placement, Waiter::Manner::yield};
  }

  // The scheduler wakes the two ends on one CPU, where they would take turns for milliseconds.
  const bool has_neighbour = session.peers().front().shares_kernel && plan.spins(other(side));
  const size_t half = cpus.size() / 2;
  if (!has_neighbour || peer_is_pinned || !placement.pinned.empty() ||
      half < busy_threads(plan, Side::client)) {
    return {placement};
  }
  const auto middle = cpus.begin() + static_cast<ptrdiff_t>(half);
  return {{.near = side == Side::client ? host::CpuList(cpus.begin(), middle)
                                        : host::CpuList(middle, cpus.end())}};
}

}  // namespace rdmascope::traffic
