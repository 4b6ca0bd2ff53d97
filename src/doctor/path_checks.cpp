#include "doctor/path_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fault_json.h"
#include "cm/policies.h"
#include "cm/rdma_dialer.h"
#include "datapath/port_exchange.h"
#include "doctor/metrics.h"
#include "doctor/probe.h"
#include "run/run_end.h"

namespace rdmascope::doctor {
namespace {

constexpr size_t kSmallMessage = 8;
constexpr size_t kSmallestMtu = 256;

/// Each stage gives its check, without the name, or throws.
class PathChecker {
 public:
  PathChecker(Session& session, Checks& checks)
      : session_(session), options_(session.options<Options>()), checks_(checks) {}

  Check control_channel() {
    const Json answer = ask(Question::checks);
    for (const Json& entry : answer.at("checks")) {
      const Check check = check_from_message(entry);
      if (check.verdict != Verdict::ok) checks_.push_back(check);
    }
    return Check::passed("", session_.channel().peer_name() + " answers");
  }

  Check route() {
    const verbs::Endpoint& own = session_.endpoint();
    ports_.own = datapath::describe_port(own);
    ports_.remote = ask(Question::port, ports_.own);
    peer_facts_ = ports_.remote.at("facts");
    peer_address_ = host::Address::parse(peer_facts_.value("address", ""));
    if (!own.address || !peer_address_) return Check::passed("", "by LID, from " + own.port.name());

    const std::string interface = host::interface_of(*own.address);
    peer_address_ = peer_address_->on_interface(interface);
    if (!host::source_toward(*peer_address_)) {
      throw Error(
          {.message = "there is no route to " + peer_address_->host(),
           .cause = "that is the server's RDMA address, and the routing table does not reach it",
           .remedy = fmt::format("sudo ip route add {} dev {}", peer_address_->host(), interface)});
    }
    return Check::passed("", fmt::format("from {} on {} ({}) to {}", own.address->host(), interface,
                                         own.port.name(), peer_address_->host()));
  }

  Check gid_match() {
    const verbs::Endpoint& own = session_.endpoint();
    const datapath::PortAddress peer_port = ports_.remote_address();
    const Json& peer_gid = peer_facts_.at("gid");
    const std::string pair =
        fmt::format("GID {} ({}, {}) to GID {} ({}, {})", own.gid.index, own.gid.address().host(),
                    own.gid.type_name(), peer_gid.value("index", 0), peer_gid.value("address", ""),
                    peer_gid.value("type", ""));
    if (own.port.describe()["link_layer"] != peer_facts_.at("link_layer") ||
        peer_gid.at("type") != own.gid.type_name() ||
        (own.port.is_roce() && ports_.own_address().family() != peer_port.family())) {
      throw Error({.message = "the two ends' GIDs cannot talk: " + pair,
                   .cause = "they differ in link layer, RoCE version or address family",
                   .remedy = "leave --gid-index and --bind out on both ends, or choose a pair from "
                             "rdmascope devices"});
    }
    const uint32_t own_mtu = own.port.mtu_bytes();
    mtu_ = options_.path.agree_mtu(own_mtu, peer_port.mtu_bytes);
    session_.result().parameters["mtu"] = mtu_;
    if (own_mtu == peer_port.mtu_bytes) return Check::passed("", pair);
    return Check::warned(
        "",
        fmt::format("{}; the MTUs differ, {} B here and {} B there, so {} B is used", pair, own_mtu,
                    peer_port.mtu_bytes, mtu_),
        "give both interfaces one MTU: sudo ip link set DEV mtu N");
  }

  Check connection_manager() {
    const verbs::Endpoint& own = session_.endpoint();
    if (!own.address || !peer_address_) {
      return Check::skipped("", "a port has no IP address, so only --join manual works");
    }
    const uint16_t port = ask(Question::listen, {{"mtu", mtu_}}).at("port");
    const Duration timeout = options_.common.timeout;
    const cm::LinkSettings link{.path = path(), .resolve_timeout = timeout / 4, .timeout = timeout};
    cm::IdleQps qps;
    cm::RdmaDialer dialer(own.address->with_port(0), peer_address_->with_port(port), 1, link, qps,
                          session_.stop());
    cm::dial_phased(dialer);
    cm::throw_first_fault(dialer.recorder());
    ask(Question::accepted);  // A disconnect would hide the loss of the handshake's last message.
    cm::disconnect_all(dialer);
    cm::throw_first_fault(dialer.recorder());
    return Check::passed("", "connected and disconnected");
  }

  Check small_message() {
    if (const auto reason = why_no_probe()) return Check::skipped("", *reason);
    small_echo_ = echo(kSmallMessage, options_.common.timeout);
    return Check::passed("", format_size(kSmallMessage) + " written and read back");
  }

  Check full_message() {
    if (const auto reason = why_no_probe()) return Check::skipped("", *reason);
    const Duration timeout = options_.common.timeout;
    if (passes(mtu_, timeout / 2))
      return Check::passed("", fmt::format("{} B written and read back", mtu_));

    // Payloads are padded to four bytes, so ten tries find the edge.
    const Duration longest_wait = std::min(std::max(timeout / 20, 10 * small_echo_), timeout / 8);
    size_t passing = kSmallMessage;
    for (size_t failing = mtu_; failing - passing > 4;) {
      const size_t middle = (passing + failing) / 8 * 4;
      (passes(middle, longest_wait) ? passing : failing) = middle;
    }
    echo(passing, timeout / 2);  // Throws if the path has meanwhile stopped altogether.
    throw Error(narrow_path(passing));
  }

 private:
  std::optional<std::string> why_no_probe() const {
    const verbs::Port& port = session_.endpoint().port;
    if (port.is_iwarp) return "iWARP joins QPs only through rdma_cm; try rdmascope check";
    if (port.is_efa()) return "EFA has no RC; try rdmascope latency --qp-type ud";
    return {};
  }

  Json ask(Question question, Json body = {}) {
    body["about"] = question;
    session_.channel().send("question", std::move(body));
    Json answer = session_.channel().receive("answer", session_.stop());
    if (!answer.contains("fault")) return answer;
    Fault fault = fault_from_json(answer["fault"]);
    fault.side = "server";
    throw Error(fault);
  }

  verbs::PathOptions path() const {
    verbs::PathOptions agreed = options_.path;
    agreed.mtu = mtu_;
    return agreed;
  }

  Duration echo(size_t bytes, Duration longest_wait) {
    Probe probe(session_.endpoint().port.device, false, session_.stop());
    const Json remote = ask(Question::probe, {{"end", probe.describe()}, {"mtu", mtu_}}).at("end");
    probe.join(remote, route_between(end_of(session_), ports_, path()));
    return probe.echo(bytes, longest_wait);
  }

  bool passes(size_t bytes, Duration longest_wait) {
    try {
      echo(bytes, longest_wait);
      return true;
    } catch (const Error& error) {
      if (!error.fault().is_own_timeout()) throw;
      return false;
    }
  }

  Fault narrow_path(size_t largest) {
    session_.result().set(kLargestMessageBytes, largest);
    std::string remedy =
        "raise the MTU of every switch and router on the path, or lower the interfaces'";
    if (largest >= kSmallestMtu) {
      remedy += fmt::format("; until then use --mtu {}", verbs::bytes_of(verbs::mtu_of(largest)));
    }
    return {.message = fmt::format("messages of up to {} B pass, and larger ones do not", largest),
            .cause = fmt::format("the path's MTU is smaller than the ports' {} B", mtu_),
            .remedy = remedy};
  }

  Session& session_;
  const Options options_;
  Checks& checks_;
  Json peer_facts_;
  datapath::PortPair ports_;
  std::optional<host::Address> peer_address_;
  uint32_t mtu_ = 0;
  Duration small_echo_{};
};

}  // namespace

void check_path(Session& session, Checks& checks) {
  constexpr std::array<Check (PathChecker::*)(), kStages.size()> kSteps = {
      &PathChecker::control_channel,    &PathChecker::route,         &PathChecker::gid_match,
      &PathChecker::connection_manager, &PathChecker::small_message, &PathChecker::full_message};
  PathChecker checker(session, checks);
  for (size_t stage = 0; stage < kStages.size(); ++stage) {
    session.progress().begin(kStages[stage]);
    try {
      Check check = (checker.*kSteps[stage])();
      check.name = kStages[stage];
      checks.push_back(std::move(check));
    } catch (const Error& error) {
      session.stop().check();
      checks.push_back(Check::failed(kStages[stage], error.fault()));
    }
    if (std::ranges::count(checks, Verdict::failed, &Check::verdict) > 0) break;
  }
  session.channel().send("question", {{"about", Question::end}});
}

}  // namespace rdmascope::doctor
