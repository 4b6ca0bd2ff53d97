#include "traffic/cautions.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rdmascope::traffic {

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

void warn_about_pace(Session& session, const Plan& plan, uint64_t sent, uint64_t elapsed_ns) {
  if (!plan.asked.rate || elapsed_ns == 0) return;
  // Each thread may end just before its next batch is due.
  const double reachable = per_second(sent + uint64_t{plan.threads} * plan.batch, elapsed_ns);
  if (reachable >= 0.9 * static_cast<double>(*plan.asked.rate)) return;
  session.result().warn(
      fmt::format("the run could not keep --rate {}: it sent {} messages a second, each later than "
                  "the last; lower the rate",
                  format_count(*plan.asked.rate), format_number(per_second(sent, elapsed_ns))));
}

}  // namespace rdmascope::traffic
