#include <fmt/format.h>

#include "benchmarks/startup/resources.h"
#include "benchmarks/startup/startup.h"
#include "benchmarks/startup/trial.h"
#include "benchmarks/startup/trial_setup.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"

namespace rdmascope::benchmarks::startup {
namespace {

// Only once the client's clock has stopped, so that polling takes no CPU from it.
void check_first_message(Session& session, Resources& resources, TrialNumber expected) {
  session.channel().receive<FirstMessage>(session.stop());
  const TrialNumber arrived = resources.receive(session.common().timeout);
  if (arrived == expected) return;
  throw Error({.message = "the first message arrived corrupt",
               .cause = fmt::format("it read {:#x}, and {:#x} was sent", arrived, expected),
               .remedy = "run rdmascope check between these hosts, and suspect the device"});
}

void serve_through_cm(Session& session, const TrialSetup& setup, Resources& resources) {
  wire::Channel& client = session.channel();
  cm::RdmaAcceptor acceptor(setup.endpoint().cm_address(), 1, 1, setup.link(), resources,
                            session.stop());
  send_listener(session, acceptor);
  for (TrialNumber trial = 0; trial < setup.options().trials(); ++trial) {
    client.receive<TrialReady>(session.stop());
    client.send(TrialReady());
    // The client keeps the deadline, and its giving up stops this end.
    while (acceptor.counts().ended <= trial) {
      acceptor.await();
      cm::throw_first_fault(acceptor.recorder());
    }
    check_first_message(session, resources, trial);
    acceptor.release_all();
    cm::throw_first_fault(acceptor.recorder());
    client.send(FirstMessage());
  }
}

void serve_without_cm(Session& session, const TrialSetup& setup, Resources& resources) {
  wire::Channel& client = session.channel();
  const datapath::Route route = route_between(session, setup.ports(), setup.options().path);
  const auto ready_qp = [&] {
    verbs::Qp qp = resources.create_qp();
    route.to_init(*qp);
    resources.initialised(0, *qp);
    return qp;
  };
  client.send(TrialReady());
  for (TrialNumber trial = 0; trial < setup.options().trials(); ++trial) {
    client.receive<TrialReady>(session.stop());
    verbs::Qp qp = setup.join() == Join::pool ? ready_qp() : nullptr;
    client.send(TrialReady());
    const uint32_t remote_number = client.receive<QpNumber>(session.stop()).qp_number;
    if (!qp) qp = ready_qp();
    route.to_ready_to_receive(*qp, remote_number);
    route.to_ready_to_send(*qp);
    client.send(QpNumber{qp->qp_num});
    check_first_message(session, resources, trial);
    qp.reset();
    client.send(FirstMessage());
  }
}

}  // namespace

void run_server(Session& session) {
  const auto options = session.options<Options>();
  const TrialSetup setup(TrialFacts::agree(session));
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    Resources resources(sizeof(TrialNumber), options.queue_depth, setup.endpoint().port.is_iwarp,
                        session.stop());
    Stopwatch unread;
    resources.acquire(setup.endpoint().port.device, unread);
    (setup.join() == Join::cm ? serve_through_cm : serve_without_cm)(session, setup, resources);
  });
}

}  // namespace rdmascope::benchmarks::startup
