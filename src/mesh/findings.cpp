#include "mesh/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/units.h"
#include "mesh/direction.h"

namespace rdmascope::mesh {
namespace {

constexpr size_t kMostNamesInASentence = 16;
constexpr size_t kMostFindingsAnnounced = 10;

enum class Problem { lost, broken, slow };

/// A culprit in words.
struct Finding {
  Culprit::Kind kind = Culprit::Kind::host;
  Problem problem = Problem::lost;
  std::vector<std::string> names;
  Fault fault;
  /// A link that is bad only for data from the first name to the second.
  bool is_one_way = false;
};

std::string_view word_for(Culprit::Kind kind) {
  return std::array{"host", "endpoint", "link"}.at(static_cast<size_t>(kind));
}

std::string_view word_for(Problem problem) {
  return std::array{"lost", "broken", "slow"}.at(static_cast<size_t>(problem));
}

std::string list_names(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kMostNamesInASentence);
  const std::string list = fmt::format("{}", fmt::join(std::span(names).first(shown), ", "));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, names.size() - shown);
}

/// With what else a reader may know it by: "192.0.2.3 (node3)", "node3 (rank 2)".
std::string with_alias(const std::string& name, const Member& member, bool is_sole_member) {
  const std::string own_name = member.facts.value("name", member.host);
  if (own_name != member.host) return fmt::format("{} ({})", name, own_name);
  return member.rank && is_sole_member && name == member.host
             ? fmt::format("{} (rank {})", name, *member.rank)
             : name;
}

bool is_one_way_link(const Culprit& culprit, Direction direction) {
  return culprit.kind == Culprit::Kind::link && culprit.way != Culprit::Way::both &&
         direction != Direction::both_ways;
}

std::string subject_of(const Membership& membership, const Culprit& culprit,
                       const Finding& finding) {
  const std::vector<std::string>& names = finding.names;
  if (culprit.kind == Culprit::Kind::link) {
    return finding.is_one_way ? fmt::format("the link from {} to {}", names[0], names[1])
                              : fmt::format("the link between {} and {}", names[0], names[1]);
  }
  const bool is_sole_member = names[0] == membership.endpoints[culprit.first].name;
  return with_alias(names[0], membership.member_of(culprit.first), is_sole_member);
}

/// `first` is the name of its first end.
std::string role_in_bad_flows(const Culprit& culprit, Direction direction,
                              const std::string& first) {
  if (culprit.way == Culprit::Way::both) return "";
  if (culprit.kind == Culprit::Kind::link) return fmt::format(", with {} as the client,", first);
  const bool is_client = culprit.way == Culprit::Way::from;
  std::string role = is_client ? " as a client" : " as a server";
  if (direction == Direction::both_ways) return role;
  const bool sends = is_client == (direction == Direction::to_server);
  return fmt::format("{}, in which it {} the data,", role, sends ? "sends" : "receives");
}

std::string evidence_of(const Culprit& culprit, const std::string& role) {
  const std::string flows = fmt::format("{} of its {}{}", format_count(culprit.bad_flows.size()),
                                        format_count(culprit.flows, "flow"), role);
  if (culprit.broken) return flows + " failed";
  return fmt::format("{} did {:.1f} times worse than a good one", flows, culprit.slowdown);
}

/// The members that never took part, or stopped. Those with one reason stand together.
std::vector<Finding> find_absences(const Membership& membership) {
  std::vector<Finding> findings;
  for (const Member& member : membership.members) {
    if (!member.absence) continue;
    const Fault& fault = *member.absence;
    const auto like = std::ranges::find_if(findings, [&](const Finding& known) {
      return known.fault.message == fault.message && known.fault.cause == fault.cause;
    });
    if (like == findings.end()) {
      findings.push_back({Culprit::Kind::host, Problem::lost, {member.title()}, fault});
    } else {
      like->names.push_back(member.title());
    }
  }
  for (Finding& finding : findings) {
    finding.fault.message = list_names(finding.names) + ": " + finding.fault.message;
    finding.fault.side.clear();
    // Only where no host has a device is the mesh as a whole unsupported.
    if (!membership.endpoints.empty() || finding.fault.kind != FaultKind::unsupported) {
      finding.fault.kind = FaultKind::failed;
    }
  }
  return findings;
}

Finding describe_culprit(const Membership& membership, const Culprit& culprit,
                         Direction direction) {
  const bool is_link = culprit.kind == Culprit::Kind::link;
  const auto name = [&](uint32_t endpoint) {
    const bool by_host = culprit.kind == Culprit::Kind::host || culprit.between_hosts;
    return by_host ? membership.member_of(endpoint).host : membership.endpoints[endpoint].name;
  };
  Finding finding{
      culprit.kind, culprit.broken ? Problem::broken : Problem::slow, {name(culprit.first)}};
  if (is_link) finding.names.push_back(name(culprit.second));
  std::string role = role_in_bad_flows(culprit, direction, finding.names.front());
  finding.is_one_way = is_one_way_link(culprit, direction);
  if (finding.is_one_way && direction == Direction::to_client) std::ranges::reverse(finding.names);
  finding.fault = {
      .message = fmt::format("{} is {}: {}", subject_of(membership, culprit, finding),
                             word_for(finding.problem), evidence_of(culprit, role)),
      .cause = is_link ? "other flows of both ends did well, which points at the path between them"
                       : "the flows between the others did well, which points at it or its cable",
      .remedy = fmt::format("run rdmascope doctor on {}, with {} as its PEER",
                            membership.member_of(culprit.first).host,
                            is_link ? membership.member_of(culprit.second).host : "a sound host"),
      .host = membership.member_of(culprit.first).host};
  if (culprit.stands_alone) finding.fault.cause = "it is the one end that all those flows share";
  return finding;
}

}  // namespace

void record_findings(const Membership& membership, const std::vector<Culprit>& culprits,
                     result::Result& result) {
  std::vector<Finding> findings = find_absences(membership);
  const Direction direction = direction_of(result.parameters);
  for (const Culprit& culprit : culprits)
    findings.push_back(describe_culprit(membership, culprit, direction));
  Json& listed = result.details["culprits"] = Json::array();
  for (const Finding& finding : findings) {
    listed.push_back({{"kind", word_for(finding.kind)},
                      {"problem", word_for(finding.problem)},
                      {"names", finding.names},
                      {"text", finding.fault.headline()}});
    if (finding.kind == Culprit::Kind::link) listed.back()["one_way"] = finding.is_one_way;
    if (listed.size() > kMostFindingsAnnounced) continue;
    Fault fault = finding.fault;
    fault.step = "mesh";
    if (fault.host.empty()) fault.host = finding.names.front();
    if (finding.problem != Problem::slow) {
      result.add_error(std::move(fault));
    } else {
      result.warn(fault.message + "; " + fault.remedy);
    }
  }
}

}  // namespace rdmascope::mesh
