#include "mesh/member.h"

#include <fmt/format.h>

#include "base/fault_json.h"
#include "mesh/agent.h"

namespace rdmascope::mesh {

std::string Member::title() const {
  if (!rank) return host::HostAndPort{host, port}.text();
  return fmt::format("rank {}{}{}", *rank, host.empty() ? "" : " on ", host);
}

void Member::ask_for_offers(const RootSettings& settings) const {
  channel->send("mesh", {{"revision", kRevision},
                         {"devices", settings.devices},
                         {"needs_device", settings.needs_device}});
}

void Member::read_offers(const Json& answer) {
  facts = answer.at("host");
  const std::string name = facts.at("name");
  machine = name + answer.at("boot_id").get<std::string>();
  if (host.empty()) host = name;
  control_address = host::Address::parse(answer.value("address", ""));
  if (answer.value("revision", 1U) != kRevision) {
    absence = Fault{.message = "runs another release of rdmascope",
                    .cause = "its mesh takes other orders than this root gives",
                    .remedy = control::kSameVersion};
  } else if (answer.contains("survey")) {
    survey = Survey::from_wire(answer["survey"]);
  }
  if (!absence && survey.offers.empty()) absence = fault_from_wire(answer.at("fault"));
}

}  // namespace rdmascope::mesh
