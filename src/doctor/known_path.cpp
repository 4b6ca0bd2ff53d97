#include "doctor/known_path.h"

#include <fmt/format.h>

#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "doctor/questions.h"
#include "host/arp.h"

namespace rdmascope::doctor {
namespace {

std::optional<std::string> wrong_arp_answer(const Json& rivals, const std::string& heard,
                                            const std::string& address, Side side) {
  if (!rivals.contains(heard)) return {};
  return fmt::format(
      "the {} has several interfaces in one subnet, and {} has answered ARP for {}, so that "
      "packets come in at the wrong port",
      name_of(side), rivals.at(heard).get<std::string>(), address);
}

}  // namespace

Json arp_rivals_by_address(const verbs::Endpoint& endpoint) {
  Json rivals = Json::object();
  for (const std::string& rival : diagnosis::path_of(endpoint, {}).arp_rivals)
    rivals[host::hardware_address_of(rival)] = rival;
  rivals.erase("");
  return rivals;
}

Fault KnownPath::diagnose(Fault fault) const {
  fault = diagnosis::explain(std::move(fault));
  if (session.watch() == nullptr || fault.symptom == Symptom::none) return fault;
  diagnosis::Path path = diagnosis::path_of(session.endpoint(), peer_address);
  path.mtu_bytes = 0;  // Only small packets have been lost, or the last stage would have said so.
  path.is_doctors = true;
  fault = diagnosis::fit_to_path(std::move(fault), path);
  const bool was_unanswered = fault.symptom == Symptom::no_answer;
  if (was_unanswered || fault.symptom == Symptom::unresolved) fault.symptom = Symptom::none;
  // An older server tells of no rivals, and cannot be asked for its neighbours.
  if (!was_unanswered || !peer_address || !ports.remote.contains("arp_rivals")) return fault;

  Side side = Side::server;
  auto cause =
      wrong_arp_answer(ports.remote.at("arp_rivals"),
                       host::neighbour_of(*peer_address, path.interface), path.peer_address, side);
  if (!cause && !path.arp_rivals.empty()) {
    side = Side::client;
    cause = wrong_arp_answer(arp_rivals_by_address(session.endpoint()),
                             ask(session, Question::neighbour).at("hardware_address"), path.address,
                             side);
  }
  if (!cause) return fault;
  fault.cause = *cause;
  fault.remedy = fmt::format("on the {}: {}", name_of(side), diagnosis::kArpRemedy);
  return fault;
}

}  // namespace rdmascope::doctor
