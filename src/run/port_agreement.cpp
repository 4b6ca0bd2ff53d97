#include "run/port_agreement.h"

#include <fmt/format.h>

#include <algorithm>

#include "run/port_choice.h"

namespace rdmascope {

void agree_on_ports(const Benchmark& benchmark, Session& session) {
  std::vector<control::Channel*> servers;
  for (const Peer& peer : session.peers()) {
    if (peer.chooses_ports) servers.push_back(peer.channel);
  }
  if (servers.size() < session.peers().size()) {
    for (control::Channel* server : servers) forgo_choice(*server);
    return;
  }
  ChosenPorts chosen = choose_ports(servers, session.result().parameters, session.stop());
  if (benchmark.examines_path && chosen.own) chosen.fault.reset();
  session.use_ports(std::move(chosen));
}

void answer_about_ports(const Benchmark& benchmark, Session& session, ProbeFindings* findings) {
  const PortSource source =
      port_source(session.channel(), Side::server, session.result().parameters, session.stop());
  ChosenPorts chosen = answer_port_choice(session.peers().at(0), source, findings, session.stop());
  const bool is_silent = chosen.is_silent;
  session.use_ports(std::move(chosen));
  // The client gives up now, and only this end's watch can say what is wrong here.
  if (is_silent && !benchmark.examines_path) session.endpoint();
}

void require_peer_device(Session& session, const control::Channel& server, const Json& its_facts) {
  const std::string& wanted = session.common().peer_device;
  const Json used = its_facts.value("device", Json::object());
  if (wanted.empty() || used.empty() || std::ranges::all_of(session.peers(), &Peer::chooses_ports))
    return;
  const std::string device = used.at("name");
  if (verbs::DeviceFilter(wanted).allows({device, used.at("port")}, {device})) return;
  throw Error({.message = fmt::format("{} used {}, not {}", server.peer_name(), device, wanted),
               .cause = "a server of this run is of a release that knows no --peer-device",
               .remedy = "upgrade it, or start it with: rdmascope serve --device " + wanted});
}

}  // namespace rdmascope
