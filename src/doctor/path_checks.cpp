#include "cm/policies.h"
#include "diagnosis/path_advice.h"
#include "doctor/doctor.h"
#include "doctor/path.h"
#include "flow/examination.h"
#include "host/routes.h"

namespace rdmascope::doctor {
namespace {

using About = Question::About;

constexpr size_t kSmallMessage = 8;
constexpr size_t kSmallestMtu = 256;

/// Throws the server's fault.
Answer ask(Session& session, const Question& question) {
  session.channel().send(question);
  auto answer = session.channel().receive<Answer>(session.stop());
  if (!answer.fault) return answer;
  answer.fault->side = "server";
  throw Error(*answer.fault);
}

/// What the client has learnt of the way to its peer, stage by stage.
struct KnownPath {
  Session& session;
  const Options options;
  ExchangedPorts ports;
  /// The server's answer about its port.
  Answer server;
  std::optional<host::Address> peer_address;
  uint32_t mtu = 0;
  /// Not on iWARP or EFA, which have nothing to vary.
  std::optional<experiments::Conclusion> found;

  /// A stage that is bound to fail is given only a moment.
  Duration timeout() const {
    return found && found->fault ? std::min<Duration>(options.common.timeout, 1s)
                                 : options.common.timeout;
  }

  verbs::PathOptions agreed_options() const {
    verbs::PathOptions agreed = options.path;
    agreed.mtu = mtu;
    return agreed;
  }
  /// Gives a stage's fault the cause that the experiments have found, or else the candidates.
  Fault diagnose(Fault fault) const;
};

Fault KnownPath::diagnose(Fault fault) const {
  if (found && found->fault && fault.step != experiments::kBySize) return *found->fault;
  fault = diagnosis::explain(std::move(fault));
  if (session.watch() == nullptr || fault.symptom == Symptom::none) return fault;
  if (found && found->missing_route && fault.call_kind != CallKind::polls) {
    fault.cause = found->missing_route->cause;
    fault.remedy = found->missing_route->test;
    return fault;
  }

  diagnosis::Path path = diagnosis::path_of(session.endpoint(), peer_address);
  path.mtu_bytes = 0;  // Only small packets have been lost, or the last stage would have said so.
  path.is_doctors = true;
  path.peer_is_in_pod = session.ports().peer && session.ports().peer->is_in_pod;
  const bool was_unanswered =
      fault.symptom == Symptom::no_answer || fault.symptom == Symptom::unresolved;
  fault = found && was_unanswered ? fit_to_sound_path(std::move(fault), *found)
                                  : diagnosis::fit_to_path(std::move(fault), path);
  if (was_unanswered) fault.symptom = Symptom::none;
  return fault;
}

Check check_control_channel(Session& session, Checks& checks) {
  for (Check check : ask(session, {About::checks}).checks) {
    check.fault.side = "server";
    if (check.status != Health::ok) checks.push_back(check);
  }
  return Check::passed("", session.channel().peer_name() + " answers");
}

Check check_route(KnownPath& path) {
  const verbs::Endpoint& own = path.session.endpoint();
  path.ports.own = describe_port(own);
  path.server = ask(path.session, {.about = About::port, .port = path.ports.own});
  path.ports.remote = path.server.port;
  const std::string peer_port =
      fmt::format("{}:{}", path.server.facts.name, path.server.facts.port);
  path.peer_address = path.ports.remote.ip_address;
  if (!own.address || !path.peer_address) {
    return Check::passed("", fmt::format("from {} to {}, by {}", own.port.name(), peer_port,
                                         own.port.is_efa() ? "GID" : "LID"));
  }
  const std::string interface = host::interface_of(*own.address);
  const host::Address target = *(path.peer_address = path.peer_address->on_interface(interface));
  // On RoCE the experiments say more, since they know both ends' tables.
  if (!own.port.is_roce() && target.family() == own.address->family() &&
      host::reach_of({interface, *own.address}, target) == host::Reach::none) {
    throw Error({.message = "there is no route to " + target.host(),
                 .cause = fmt::format("that is the server's RDMA address, and no route leads there "
                                      "from {}",
                                      own.address->host()),
                 .remedy = fmt::format("sudo ip route add {} dev {}", target.host(), interface)});
  }
  const std::string way = fmt::format("from {} on {} ({}) to {} ({})", own.address->host(),
                                      interface, own.port.name(), target.host(), peer_port);
  const std::string& silent = path.session.ports().passed_over;
  if (silent.empty()) return Check::passed("", way);
  return Check::warned("", way + "; no probe passed from " + silent,
                       "if that should work, examine it with --device, --bind and --peer-device");
}

std::string describe_gids(const verbs::Endpoint& own, const host::PortFacts& peer) {
  if (own.port.is_iwarp) return "iWARP to " + peer.link_layer;
  const host::GidFacts peer_gid = peer.gid.value_or(host::GidFacts());
  return fmt::format("GID {} ({}, {}) to GID {} ({}, {})", own.gid.index, own.gid.address().host(),
                     own.gid.type_name(), peer_gid.index, peer_gid.address, peer_gid.type);
}

Check check_gid_match(KnownPath& path) {
  const verbs::Endpoint& own = path.session.endpoint();
  const datapath::PortAddress peer_port = path.ports.remote.port;
  const host::PortFacts& peer = path.server.facts;
  const std::string pair = describe_gids(own, peer);
  if (own.port.describe().link_layer != peer.link_layer || !peer.gid ||
      peer.gid->type != own.gid.type_name() ||
      (own.port.is_roce() && path.ports.own.port.family() != peer_port.family())) {
    throw Error({.message = "the two ends' GIDs cannot talk: " + pair,
                 .cause = "they differ in link layer, RoCE version or address family",
                 .remedy = "leave --gid-index and --bind out on both ends, or choose a pair from "
                           "rdmascope devices"});
  }
  const uint32_t own_mtu = own.port.mtu_bytes();
  path.mtu = path.options.path.agree_mtu(own_mtu, peer_port.mtu_bytes);
  path.session.result().settle(PathInForce{.mtu = path.mtu});
  if (own_mtu == peer_port.mtu_bytes) return Check::passed("", pair);
  return Check::warned(
      "",
      fmt::format("{}; the MTUs differ, {} B here and {} B there, so {} B is used", pair, own_mtu,
                  peer_port.mtu_bytes, path.mtu),
      own.port.fabric() == verbs::Fabric::infiniband
          ? "the subnet manager sets it from each link's two ends: see ibv_devinfo on both hosts"
          : "give both interfaces one MTU: sudo ip link set DEV mtu N");
}

// They come before the stages that send, since those would only wait out their timeouts.
void experiment(KnownPath& path) {
  constexpr Duration kMostPatience = 1s;
  const verbs::Port& port = path.session.endpoint().port;
  if (port.is_iwarp || port.is_efa()) return;
  path.session.progress().begin("experiments");
  const experiments::Bench bench = bench_of(path.session);
  path.session.channel().send(Question{About::experiments});
  path.found = experiments::examine(
      bench,
      {.only_label = path.options.flow_label,
       .patience = std::clamp<Duration>(path.options.common.timeout / 8, 400ms, kMostPatience)});
}

/// The stages that send RDMA packets. Each gives its check, without the name, or throws.
class MessageChecker {
 public:
  explicit MessageChecker(const KnownPath& path) : path_(path) {}

  Check connection_manager() {
    if (!port().provider().has_cm) return Check::skipped("", "EFA has no rdma_cm, and needs none");
    const bool has_address = path_.session.endpoint().address.has_value();
    if (has_address != path_.peer_address.has_value()) {
      return Check::skipped("",
                            "only one of the ports has an IP address; --join manual needs none");
    }
    try {
      cm::IdleQps qps;
      while_connected(ask(path_.session, {About::listen, path_.mtu}).listener, qps,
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

  Check small_message() {
    small_echo_ = echo(kSmallMessage, path_.timeout());
    return Check::passed("", format_size(kSmallMessage) + " " + how_echoed());
  }

  Check full_message() {
    // TCP cuts iWARP's messages by the interface's MTU, whatever the port's is.
    const size_t full = port().is_iwarp ? TestQp::kLargestMessage : path_.mtu;
    const Duration timeout = path_.timeout();
    if (passes(full, timeout / 2))
      return Check::passed("", fmt::format("{} B {}", full, how_echoed()));
    const std::optional<Fault> known = path_.found ? path_.found->fault : std::nullopt;
    if (known && known->step != experiments::kBySize) throw Error(*known);

    // Payloads are padded to four bytes, so a dozen tries find the edge.
    const Duration longest_wait = std::min(std::max(timeout / 20, 10 * small_echo_), timeout / 8);
    size_t passing = kSmallMessage;
    for (size_t failing = full; failing - passing > 4;) {
      const size_t middle = (passing + failing) / 8 * 4;
      (passes(middle, longest_wait) ? passing : failing) = middle;
    }
    echo(passing, timeout / 2);  // Throws if the path has meanwhile stopped altogether.
    Fault fault = narrow_path(passing);
    if (known) fault = {.message = fault.message, .cause = known->cause, .remedy = known->remedy};
    fault.step = experiments::kBySize;
    throw Error(fault);
  }

  Check every_path() const {
    if (!path_.found) return Check::skipped("", "this kind of port has no paths to choose from");
    if (path_.found->fault) throw Error(*path_.found->fault);
    if (path_.found->note.empty()) return Check::passed("", path_.found->summary);
    return Check::passed("", path_.found->summary + "; " + path_.found->note);
  }

 private:
  const verbs::Port& port() const { return path_.session.endpoint().port; }
  const char* how_echoed() const {
    return port().is_efa() ? "sent and acknowledged" : "written and read back";
  }

  void while_connected(const host::HostAndPort& listener, cm::QpSupplier& qps,
                       const std::function<void(cm::Dialer&)>& work) const {
    Session& session = path_.session;

    const auto peer = path_.peer_address ? path_.peer_address : host::Address::parse(listener.host);
    if (!peer) throw protocol_error("its listener has no address");
    const Duration timeout = path_.timeout();
    const cm::LinkSettings link{
        .path = path_.agreed_options(), .resolve_timeout = timeout / 4, .timeout = timeout};
    cm::RdmaDialer dialer(session.endpoint().cm_address(), peer->with_port(listener.port), 1, link,
                          qps, session.stop());
    cm::dial_phased(dialer);
    cm::throw_first_fault(dialer.recorder());
    // A disconnect would hide the loss of the handshake's last message.
    ask(session, {About::accepted});
    work(dialer);
  }

  Duration echo(size_t bytes, Duration longest_wait) const {
    Session& session = path_.session;
    TestQp own(port(), false, session.stop());
    if (!port().is_iwarp) {
      const TestTarget remote = ask(session, {About::test_qp, path_.mtu, own.describe()}).target;
      own.join(remote, route_between(session, path_.ports, path_.agreed_options()));
      return own.echo(bytes, longest_wait);
    }
    const Answer answer = ask(session, {About::listen, path_.mtu, own.describe()});
    own.aim(answer.target);
    ExistingQps qps({&own.qp()}, Side::client);
    Duration taken{};
    while_connected(answer.listener, qps,
                    [&](cm::Dialer& /*dialer*/) { taken = own.echo(bytes, longest_wait); });
    return taken;
  }

  bool passes(size_t bytes, Duration longest_wait) const {
    try {
      echo(bytes, longest_wait);
      return true;
    } catch (const Error& error) {
      if (!error.fault().is_own_timeout() || error.fault().call_kind != CallKind::polls) throw;
      return false;
    }
  }

  Fault narrow_path(size_t largest) const {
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

  const KnownPath& path_;
  Duration small_echo_{};
};

}  // namespace

void check_path(Session& session, Checks& checks) {
  KnownPath path{session, session.options<Options>()};
  MessageChecker messages(path);
  const std::array<std::function<Check()>, kStages.size()> steps{
      [&] { return check_control_channel(session, checks); },
      [&] { return check_route(path); },
      [&] { return check_gid_match(path); },
      [&] { return messages.connection_manager(); },
      [&] { return messages.small_message(); },
      [&] { return messages.full_message(); },
      [&] { return messages.every_path(); }};
  for (size_t stage = 0; stage < kStages.size(); ++stage) {
    if (kStages[stage] == std::string_view("rdma_cm")) experiment(path);
    session.progress().begin(kStages[stage]);
    try {
      Check check = steps[stage]();
      check.name = kStages[stage];
      checks.push_back(std::move(check));
    } catch (const Error& error) {
      session.stop().check();
      checks.push_back(Check::failed(kStages[stage], path.diagnose(error.fault())));
    }
    if (std::ranges::count(checks, Health::failed, &Check::status) > 0) break;
  }
  session.channel().send(Question());
}

}  // namespace rdmascope::doctor
