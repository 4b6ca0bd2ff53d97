#include <fmt/format.h>

#include "base/finally.h"
#include "benchmarks/connect/metrics.h"
#include "cm/policies.h"
#include "compat/cmtime/pass.h"

namespace rdmascope::compat::cmtime {
namespace {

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
void refuse_more(const PassSettings& pass, cm::Acceptor& acceptor) {
  while (acceptor.await(0ns)) continue;
  refuse_surplus(acceptor, pass.connections);
  cm::throw_first_fault(acceptor.tally());
}

// The window runs from the first request to the last established connection.
void report_accepted(Session& session, cm::Acceptor& acceptor) {
  result::Result& result = session.result();
  cm::StepRecorder& recorder = acceptor.tally();
  stats::Recorder window = recorder[cm::Step::request_to_accept];
  window.merge(recorder[cm::Step::accept]);
  window.merge(recorder[cm::Step::accept_to_established]);
  const cm::Acceptor::Counts& counts = acceptor.counts();
  result.elapsed_ns = window.span();
  result.set(kCompleted, counts.established);
  result.set(kFailed, counts.failed);
  recorder.report(Side::server, result);
}

}  // namespace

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
