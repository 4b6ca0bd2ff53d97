#include <fmt/format.h>

#include "base/finally.h"
#include "cm/policies.h"
#include "compat/cmtime/pass.h"

namespace rdmascope::compat {
namespace {

// The TCP channel is looked at only after this long without an event, which keeps it off the clock.
constexpr Duration kLull = 100ms;

void await_connections(const Pass& pass, cm::Acceptor& acceptor) {
  const cm::Acceptor::Counts& counts = acceptor.counts();
  bool client_is_done = false;
  const auto is_over = [&] {
    if (counts.failed > 0) return true;
    if (pass.party == nullptr || acceptor.quiet_for() < kLull) return false;
    if (pass.party->has_lost_a_peer()) return true;
    client_is_done = pass.party->is_awaited() && counts.requested < pass.connections;
    return client_is_done;
  };
  while (pass.party == nullptr && counts.requested == 0) acceptor.await();
  if (acceptor.await_until([&] { return counts.requested > 0 || is_over(); },
                           pass.patience_with_busy_peer())) {
    acceptor.await_until([&] { return counts.established >= pass.connections || is_over(); },
                         pass.link.timeout);
  }
  acceptor.expire_requests();
  cm::throw_first_fault(acceptor.tally());
  if (counts.established >= pass.connections) return;
  Fault fault = other_count_fault(
      fmt::format("only {} of {} connections came", counts.established, pass.connections),
      client_is_done);
  if (counts.requested == 0) {
    fault.cause = "the other end has failed or stopped, or its RoCE packets do not arrive";
    fault.remedy = "read the other end's output, and let UDP port 4791 through";
  }
  throw Error(fault);
}

// A client that makes more connections than this end expects shows itself here.
void refuse_more(const Pass& pass, cm::Acceptor& acceptor) {
  while (acceptor.await(0ns)) continue;
  if (acceptor.counts().requested > pass.connections) {
    throw Error(other_count_fault(
        fmt::format("more than the expected {} connections came", pass.connections), true));
  }
  cm::throw_first_fault(acceptor.tally());
}

}  // namespace

void report_accepted(Session& session, cm::Acceptor& acceptor) {
  result::Result& result = session.result();
  cm::Tally& tally = acceptor.tally();
  stats::Recorder window = tally[cm::Step::request_to_accept];
  window.merge(tally[cm::Step::accept]);
  window.merge(tally[cm::Step::accept_to_established]);
  const cm::Acceptor::Counts& counts = acceptor.counts();
  result.elapsed_ns = window.span();
  result.metrics["completed"] = counts.established;
  result.metrics["failed"] = counts.failed;
  tally.report("server", result);
}

void accept_pass(Session& session, const Cmtime& cmtime, const Pass& pass, cm::Acceptor& acceptor) {
  const cm::Acceptor::Counts& counts = acceptor.counts();
  const Finally keep([&] {
    report_accepted(session, acceptor);
    session.result().metrics["connections_per_second"] =
        per_second(counts.established, session.result().elapsed_ns);
  });
  if (cmtime.wire == Wire::mesh && pass.party != nullptr)
    pass.party->meet(Barrier::prepared, pass.patience_with_busy_peer());
  try {
    await_connections(pass, acceptor);
  } catch (const Error&) {
    if (counts.requested <= pass.connections) throw;
  }
  refuse_more(pass, acceptor);
  pass.meet(Barrier::connected, [&] { refuse_more(pass, acceptor); });
  acceptor.await_until([&] { return counts.ended >= counts.established; }, pass.link.timeout);
  if (counts.ended >= counts.established) pass.meet(Barrier::disconnected);
  acceptor.release_all();
  refuse_more(pass, acceptor);
}

void accept_for_ever(Session& session, cm::Acceptor& acceptor) {
  const Finally keep([&] { report_accepted(session, acceptor); });
  acceptor.release_at_once();
  while (true) acceptor.await();
}

}  // namespace rdmascope::compat
