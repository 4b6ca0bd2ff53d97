#include "doctor/message_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "cm/policies.h"
#include "cm/rdma_dialer.h"
#include "datapath/cm_connections.h"
#include "datapath/protocol.h"
#include "doctor/metrics.h"
#include "doctor/probe.h"
#include "doctor/questions.h"
#include "run/run_end.h"

namespace rdmascope::doctor {
namespace {

constexpr size_t kSmallMessage = 8;
constexpr size_t kSmallestMtu = 256;
constexpr const char* kEfaHasNoRc = "EFA has no RC; try rdmascope latency --qp-type ud";

}  // namespace

void MessageChecker::while_connected(const Json& listener, cm::QpSupplier& qps,
                                     const std::function<void(cm::Dialer&)>& work) const {
  Session& session = path_.session;
  // With IP addresses on both ends, an older server names only its port.
  const auto peer =
      path_.peer_address ? path_.peer_address : host::Address::parse(listener.value("address", ""));
  if (!peer) throw datapath::protocol_error("its listener has no address");
  const Duration timeout = path_.options.common.timeout;
  const cm::LinkSettings link{
      .path = path_.agreed_options(), .resolve_timeout = timeout / 4, .timeout = timeout};
  cm::RdmaDialer dialer(session.endpoint().cm_address(), peer->with_port(listener.at("port")), 1,
                        link, qps, session.stop());
  cm::dial_phased(dialer);
  cm::throw_first_fault(dialer.recorder());
  // A disconnect would hide the loss of the handshake's last message.
  ask(session, Question::accepted);
  work(dialer);
}

Check MessageChecker::connection_manager() {
  if (port().is_efa()) return Check::skipped("", "EFA has no rdma_cm, and needs none");
  const bool has_address = path_.session.endpoint().address.has_value();
  if (has_address != path_.peer_address.has_value()) {
    return Check::skipped("", "only one of the ports has an IP address; --join manual needs none");
  }
  try {
    cm::IdleQps qps;
    while_connected(ask(path_.session, Question::listen, {{"mtu", path_.mtu}}), qps,
                    [](cm::Dialer& dialer) {
                      cm::disconnect_all(dialer);
                      cm::throw_first_fault(dialer.recorder());
                    });
  } catch (const Error& error) {
    path_.session.stop().check();
    if (has_address || error.fault().symptom == Symptom::no_answer) throw;
    // By GID it needs the subnet administrator, without whom traffic still passes.
    return Check::warned("",
                         error.fault().headline() + "; only connect, check and --join cm need it",
                         path_.diagnose(error.fault()).remedy);
  }
  return Check::passed(
      "", has_address ? "connected and disconnected" : "connected and disconnected, by GID");
}

Check MessageChecker::small_message() {
  if (port().is_efa()) return Check::skipped("", kEfaHasNoRc);
  small_echo_ = echo(kSmallMessage, path_.options.common.timeout);
  return Check::passed("", format_size(kSmallMessage) + " written and read back");
}

Check MessageChecker::full_message() {
  if (port().is_efa()) return Check::skipped("", kEfaHasNoRc);
  // TCP cuts iWARP's messages by the interface's MTU, whatever the port's is.
  const size_t full = port().is_iwarp ? Probe::kLargestMessage : path_.mtu;
  const Duration timeout = path_.options.common.timeout;
  if (passes(full, timeout / 2))
    return Check::passed("", fmt::format("{} B written and read back", full));

  // Payloads are padded to four bytes, so a dozen tries find the edge.
  const Duration longest_wait = std::min(std::max(timeout / 20, 10 * small_echo_), timeout / 8);
  size_t passing = kSmallMessage;
  for (size_t failing = full; failing - passing > 4;) {
    const size_t middle = (passing + failing) / 8 * 4;
    (passes(middle, longest_wait) ? passing : failing) = middle;
  }
  echo(passing, timeout / 2);  // Throws if the path has meanwhile stopped altogether.
  throw Error(narrow_path(passing));
}

Duration MessageChecker::echo(size_t bytes, Duration longest_wait) const {
  Session& session = path_.session;
  Probe probe(port(), false, session.stop());
  const Json own{{"end", probe.describe()}, {"mtu", path_.mtu}};
  if (!port().is_iwarp) {
    const Json remote = ask(session, Question::probe, own).at("end");
    probe.join(remote, route_between(end_of(session), path_.ports, path_.agreed_options()));
    return probe.echo(bytes, longest_wait);
  }
  const Json listener = ask(session, Question::listen, own);
  probe.aim(listener.at("end"));
  datapath::ExistingQps qps({&probe.qp()}, Side::client);
  Duration taken{};
  while_connected(listener, qps,
                  [&](cm::Dialer& /*dialer*/) { taken = probe.echo(bytes, longest_wait); });
  return taken;
}

bool MessageChecker::passes(size_t bytes, Duration longest_wait) const {
  try {
    echo(bytes, longest_wait);
    return true;
  } catch (const Error& error) {
    if (!error.fault().is_own_timeout() || error.fault().call_kind != CallKind::polls) throw;
    return false;
  }
}

Fault MessageChecker::narrow_path(size_t largest) const {
  path_.session.result().set(kLargestMessageBytes, largest);
  Fault fault{
      .message = fmt::format("messages of up to {} B pass, and larger ones do not", largest),
      .cause = fmt::format("the path's MTU is smaller than the ports' {} B", path_.mtu),
      .remedy = "raise the MTU of every switch and router on the path, or lower the interfaces'"};
  if (port().is_iwarp) {
    fault.cause = "the path's MTU is smaller than the interfaces', and no ICMP tells TCP so";
    return fault;
  }
  if (!port().is_roce()) fault.remedy = "raise the MTU of the partition, in the subnet manager";
  if (largest >= kSmallestMtu) {
    fault.remedy +=
        fmt::format("; until then use --mtu {}", verbs::bytes_of(verbs::mtu_of(largest)));
  }
  return fault;
}

}  // namespace rdmascope::doctor
