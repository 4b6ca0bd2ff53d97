#include "traffic/placement.h"

#include <fmt/format.h>

#include <thread>

#include "base/units.h"

namespace rdmascope::traffic {
namespace {

struct CpuDemand {
  size_t threads;
  size_t cpus;
};

size_t busy_threads(const Config& work, Side side) {
  const bool churns = work.churn && side == Side::client;
  return (work.spins(side) ? work.threads : 0) + (churns ? 1 : 0);
}

CpuDemand demand_on_host(const Session& session, const Config& work) {
  CpuDemand demand{busy_threads(work, session.side()), std::thread::hardware_concurrency()};
  for (const Peer& peer : session.peers()) {
    if (peer.shares_kernel) demand.threads += busy_threads(work, other(session.side()));
    // A server that was forked from its client may use the same CPUs, and no others.
    if (!peer.channel->peer_address()) demand.cpus = host::allowed_cpus().size();
  }
  return demand;
}

}  // namespace

WorkerPlacement place_workers(Session& session, const Config& work, bool peer_is_pinned) {
  const Side side = session.side();
  const host::Placement placement = session.placement();
  if (work.asked.wait == datapath::Wait::event) return {placement, datapath::Waiter::Method::sleep};
  if (!work.spins(side)) return {placement};

  host::CpuList cpus = placement.pinned.empty() ? placement.near : placement.pinned;
  if (cpus.empty()) cpus = host::allowed_cpus();
  CpuDemand demand{busy_threads(work, side), cpus.size()};
  if (demand.threads <= demand.cpus) demand = demand_on_host(session, work);
  if (demand.threads > demand.cpus) {
    session.result().warn(fmt::format(
        "{} busy threads share {}, so the figures hold their waits for a CPU; use fewer --threads, "
        "or --wait event",
        demand.threads, format_count(demand.cpus, "CPU")));
    return {placement, datapath::Waiter::Method::yield};
  }

  // The scheduler wakes the two ends on one CPU, where they would take turns for milliseconds.
  const bool has_neighbour = session.peers().front().shares_kernel && work.spins(other(side));
  const size_t half = cpus.size() / 2;
  if (!has_neighbour || peer_is_pinned || !placement.pinned.empty() ||
      half < busy_threads(work, Side::client)) {
    return {placement};
  }
  const auto middle = cpus.begin() + static_cast<ptrdiff_t>(half);
  return {{.near = side == Side::client ? host::CpuList(cpus.begin(), middle)
                                        : host::CpuList(middle, cpus.end())}};
}

}  // namespace rdmascope::traffic
