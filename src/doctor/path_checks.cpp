#include "doctor/path_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "doctor/known_path.h"
#include "doctor/message_checks.h"
#include "doctor/questions.h"

// Each stage gives its check, without the name, or throws.
namespace rdmascope::doctor {
namespace {

Check check_control_channel(Session& session, Checks& checks) {
  const Json answer = ask(session, Question::checks);
  for (const Json& entry : answer.at("checks")) {
    const Check check = check_from_message(entry);
    if (check.verdict != Verdict::ok) checks.push_back(check);
  }
  return Check::passed("", session.channel().peer_name() + " answers");
}

Check check_route(KnownPath& path) {
  const verbs::Endpoint& own = path.session.endpoint();
  path.ports.own = datapath::describe_port(own);
  path.ports.remote = ask(path.session, Question::port, path.ports.own);
  const Json& peer = path.ports.remote.at("facts");
  const std::string peer_port = fmt::format("{}:{}", peer.value("name", ""), peer.value("port", 1));
  path.peer_address = host::Address::parse(peer.value("address", ""));
  if (!own.address || !path.peer_address) {
    return Check::passed("", fmt::format("from {} to {}, by {}", own.port.name(), peer_port,
                                         own.port.is_efa() ? "GID" : "LID"));
  }
  const std::string interface = host::interface_of(*own.address);
  const host::Address target = *(path.peer_address = path.peer_address->on_interface(interface));
  if (target.family() == own.address->family() &&
      host::reach_of({interface, *own.address}, target) == host::Reach::none) {
    throw Error({.message = "there is no route to " + target.host(),
                 .cause = fmt::format("that is the server's RDMA address, and no route leads there "
                                      "from {}",
                                      own.address->host()),
                 .remedy = fmt::format("sudo ip route add {} dev {}", target.host(), interface)});
  }
  return Check::passed("", fmt::format("from {} on {} ({}) to {} ({})", own.address->host(),
                                       interface, own.port.name(), target.host(), peer_port));
}

std::string describe_gids(const verbs::Endpoint& own, const Json& peer) {
  if (own.port.is_iwarp) return "iWARP to " + peer.value("link_layer", "");
  const Json& peer_gid = peer.at("gid");
  return fmt::format("GID {} ({}, {}) to GID {} ({}, {})", own.gid.index, own.gid.address().host(),
                     own.gid.type_name(), peer_gid.value("index", 0), peer_gid.value("address", ""),
                     peer_gid.value("type", ""));
}

Check check_gid_match(KnownPath& path) {
  const verbs::Endpoint& own = path.session.endpoint();
  const datapath::PortAddress peer_port = path.ports.remote_address();
  const Json& peer = path.ports.remote.at("facts");
  const std::string pair = describe_gids(own, peer);
  if (own.port.describe()["link_layer"] != peer.at("link_layer") ||
      peer.at("gid").at("type") != own.gid.type_name() ||
      (own.port.is_roce() && path.ports.own_address().family() != peer_port.family())) {
    throw Error({.message = "the two ends' GIDs cannot talk: " + pair,
                 .cause = "they differ in link layer, RoCE version or address family",
                 .remedy = "leave --gid-index and --bind out on both ends, or choose a pair from "
                           "rdmascope devices"});
  }
  const uint32_t own_mtu = own.port.mtu_bytes();
  path.mtu = path.options.path.agree_mtu(own_mtu, peer_port.mtu_bytes);
  path.session.result().parameters["mtu"] = path.mtu;
  if (own_mtu == peer_port.mtu_bytes) return Check::passed("", pair);
  return Check::warned(
      "",
      fmt::format("{}; the MTUs differ, {} B here and {} B there, so {} B is used", pair, own_mtu,
                  peer_port.mtu_bytes, path.mtu),
      own.port.fabric() == verbs::Fabric::infiniband
          ? "the subnet manager sets it from each link's two ends: see ibv_devinfo on both hosts"
          : "give both interfaces one MTU: sudo ip link set DEV mtu N");
}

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
      [&] { return messages.full_message(); }};
  for (size_t stage = 0; stage < kStages.size(); ++stage) {
    session.progress().begin(kStages[stage]);
    try {
      Check check = steps[stage]();
      check.name = kStages[stage];
      checks.push_back(std::move(check));
    } catch (const Error& error) {
      session.stop().check();
      checks.push_back(Check::failed(kStages[stage], path.diagnose(error.fault())));
    }
    if (std::ranges::count(checks, Verdict::failed, &Check::verdict) > 0) break;
  }
  session.channel().send("question", {{"about", Question::end}});
}

}  // namespace rdmascope::doctor
