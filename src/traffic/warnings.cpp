#include "traffic/warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.h"
#include "datapath/completion_fault.h"
#include "diagnosis/suspicions.h"
#include "verbs/newer_calls.h"

namespace rdmascope::traffic {

Fault with_evidence(Fault fault, Session& session, ibv_context& context) {
  const std::vector<std::string> events = datapath::take_async_events(context);
  if (events.empty()) return fault;
  const std::string reported = fmt::format("device reported: {}", fmt::join(events, ", "));
  // The cause of a fault with a symptom is yet to be found.
  if (fault.call_kind == CallKind::polls && !fault.cause.empty() &&
      fault.symptom == Symptom::none) {
    fault.cause += "; the " + reported;
  } else {
    session.result().warn(
        fmt::format("the {}'s {}; read its dmesg", session.side_name(), reported));
  }
  return fault;
}

void warn_about_workload(Session& session, const datapath::Workload& work,
                         const JoinedQps& joined) {
  result::Result& result = session.result();
  const bool is_marked_target = work.uses_marker() && work.is_target(session.side());
  const auto& lands_in_order = verbs::newer::kQueryQpDataInOrder;
  if (is_marked_target && work.size_from(other(session.side())) > 1 &&
      (work.registration.relaxed_ordering || !lands_in_order ||
       lands_in_order(joined.qp(0, 0).handle.get(), IBV_WR_RDMA_WRITE, 0) != 1)) {
    result.warn(
        "nothing promises that a WRITE's bytes land in order here, so its marker may be seen "
        "before the rest; --op write-imm times the whole message");
  }
  if (session.side() == Side::server) return;
  for (const std::string& adjustment : work.adjustments) result.warn(adjustment);
  if (work.asked.verify && work.mode == datapath::Mode::ping_pong && !work.fetches() &&
      !work.checks_later()) {
    result.warn(
        "with --verify a round trip holds the server's checking and filling; leave it out for the "
        "latency alone");
  }
  if (work.checks_later() && work.uses_receives() && work.receive_depth < work.slots) {
    result.warn(
        "--receive-depth is less than the number of messages between two checks, so --verify "
        "copies "
        "from the GPU while the clock runs; leave one of them out");
  }
  if (work.asked.verify && work.mode == datapath::Mode::bandwidth && work.slots < work.depth &&
      (work.iterations == 0 || work.iterations > uint64_t{work.slots} * work.qps)) {
    result.warn(
        "--verify has memory for fewer messages than --depth, so the queues never fill; leave it "
        "out for the bandwidth alone");
  }
}

void check_pace(Session& session, const datapath::Workload& work, uint64_t sent,
                uint64_t elapsed_ns) {
  if (!work.asked.rate || sent == 0) return;
  const uint64_t slack = uint64_t{work.threads} * work.batch;
  if (const auto fault =
          diagnosis::rate_shortfall(*work.asked.rate, sent, slack, elapsed_ns, "messages"))
    session.add_error(*fault);
}

Fault nothing_due_fault(const datapath::Workload& work) {
  const std::string duration = "--duration " + format_duration(work.duration);
  return {.message = "nothing was measured",
          .cause = work.asked.rate ? fmt::format("at --rate {} no message falls due within {}",
                                                 *work.asked.rate, duration)
                                   : duration + " was over before the first message",
          .remedy = "give a longer --duration, or --iterations"};
}

}  // namespace rdmascope::traffic
