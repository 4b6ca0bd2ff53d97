#include "run/run.h"

#include <fmt/format.h>

#include "diagnosis/explain.h"
#include "run/run_steps.h"

namespace rdmascope {

void give_up(Session& session) {
  Fault fault = current_fault();
  for (const Peer& peer : session.peers()) peer.channel->abort_run();
  if (fault.kind == FaultKind::stopped_by_peer) {
    session.result().status = result::Status::failed;
  } else {
    session.add_error(std::move(fault));
  }
}

std::optional<Json> await_done(control::Channel& channel, Duration longest,
                               const Interrupt& interrupt) {
  const Deadline deadline = Deadline::after(longest);
  for (Deadline after_signal = Deadline::after(1s); !deadline.expired();) {
    if (auto done = channel.skip_to("done", Deadline::after(100ms))) return done;
    if (!interrupt.is_raised()) {
      after_signal.renew();
    } else if (after_signal.expired()) {
      break;
    }
  }
  return {};
}

void require_same_revision(const Benchmark& benchmark, const Json& heard, Side peer) {
  const uint32_t theirs = heard.value("revision", 1U);
  if (theirs == benchmark.revision) return;
  const std::string_view older = name_of(theirs < benchmark.revision ? peer : other(peer));
  throw Error(
      control_fault({.message = fmt::format("the two ends cannot run {} together", benchmark.name),
                     .cause = fmt::format("the {} is of an older release", older),
                     .remedy = fmt::format("upgrade rdmascope on the {}", older)}));
}

Fault stopped_server_fault(Fault interruption) {
  interruption.kind = FaultKind::failed;
  interruption.message = "the server was told to stop";
  interruption.remedy = "start it again: rdmascope serve";
  return interruption;
}

std::unique_ptr<host::Watchdog> refuse_if_stuck(control::Channel& channel, Duration timeout,
                                                const Interrupt& interrupt, std::string side) {
  return std::make_unique<host::Watchdog>(timeout, interrupt,
                                          [&channel, side = std::move(side)](Fault fault) {
                                            fault.side = side;
                                            channel.refuse(diagnosis::explain(std::move(fault)));
                                            return 1;
                                          });
}

}  // namespace rdmascope
