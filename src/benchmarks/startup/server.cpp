#include "benchmarks/startup/server.h"

#include <fmt/format.h>

#include "benchmarks/startup/equipment.h"
#include "benchmarks/startup/site.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"

namespace rdmascope::benchmarks::startup {
namespace {

// Only once the client's clock has stopped, so that polling takes no CPU from it.
void check_greeting(Session& session, const Equipment& equipment, Greeting expected) {
  session.channel().receive("sent", session.stop());
  const Greeting arrived = equipment.receive(session.common().timeout);
  if (arrived == expected) return;
  throw Error({.message = "the first message arrived corrupt",
               .cause = fmt::format("it read {:#x}, and {:#x} was sent", arrived, expected),
               .remedy = "run rdmascope check between these hosts, and suspect the device"});
}

void serve_through_cm(Session& session, const Site& site, Equipment& equipment, Json own) {
  control::Channel& client = session.channel();
  cm::RdmaAcceptor acceptor(site.endpoint().cm_address(), 1, 1, site.link(), equipment,
                            session.stop());
  own["listener_port"] = acceptor.port();
  client.send("site", std::move(own));
  for (Greeting trial = 0; trial < site.options().trials(); ++trial) {
    client.receive("trial", session.stop());
    client.send("ready");
    // The client keeps the deadline, and its giving up stops this end.
    while (acceptor.counts().ended <= trial) {
      acceptor.await();
      cm::throw_first_fault(acceptor.tally());
    }
    check_greeting(session, equipment, trial);
    acceptor.release_all();
    cm::throw_first_fault(acceptor.tally());
    client.send("arrived");
  }
}

void serve_by_hand(Session& session, const Site& site, Equipment& equipment, Json own) {
  control::Channel& client = session.channel();
  session.require_reachable(site.remote_gid());
  const verbs::Route route = site.route();
  const auto ready_qp = [&] {
    verbs::Qp qp = equipment.create_qp();
    route.to_init(*qp);
    equipment.initialised(0, *qp);
    return qp;
  };
  client.send("site", std::move(own));
  for (Greeting trial = 0; trial < site.options().trials(); ++trial) {
    client.receive("trial", session.stop());
    verbs::Qp qp = site.join() == Join::pool ? ready_qp() : nullptr;
    client.send("ready");
    const uint32_t remote_number = client.receive("qp", session.stop()).at("number");
    if (!qp) qp = ready_qp();
    route.to_ready_to_receive(*qp, remote_number);
    route.to_ready_to_send(*qp);
    client.send("qp", {{"number", qp->qp_num}});
    check_greeting(session, equipment, trial);
    qp.reset();
    client.send("arrived");
  }
}

}  // namespace

void run_server(Session& session) {
  const auto options = session.options<Options>();
  Json description{{"parameters", session.result().parameters}};
  const Json remote = session.channel().receive("site", session.stop());
  const Json own =
      Site::describe_end(session.endpoint(remote.value("is_ipv6", false) ? AF_INET6 : AF_INET),
                         options.join.value_or(Join::cm));
  description.update({{"own", own}, {"remote", remote}});
  const Site site(description);
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    Equipment equipment(sizeof(Greeting), options.queue_depth, session.stop());
    Stopwatch unread;
    equipment.acquire(site.endpoint().port.device, unread);
    (site.join() == Join::cm ? serve_through_cm : serve_by_hand)(session, site, equipment, own);
  });
}

}  // namespace rdmascope::benchmarks::startup
