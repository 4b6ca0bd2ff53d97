#include "mesh/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/units.h"
#include "mesh/direction.h"
#include "mesh/like_warnings.h"
#include "mesh/rail_facts.h"

namespace rdmascope::mesh {
namespace {

/// More findings of one kind than this are announced as one.
constexpr size_t kMostLikeFindings = 2;
constexpr size_t kMostFindingsAnnounced = 10;

std::string_view word_for(Culprit::Kind kind) {
  return std::array{"host", "endpoint", "link", "rail"}.at(static_cast<size_t>(kind));
}

std::string_view word_for(Problem problem) {
  return std::array{"lost", "broken", "slow", "down", "miscabled"}.at(static_cast<size_t>(problem));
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

Finding describe_rail(const Membership& membership, const Rails& rails, const Culprit& culprit) {
  const auto rail = std::ranges::find_if(rails.rails, [&](const std::vector<uint32_t>& endpoints) {
    return std::ranges::binary_search(endpoints, culprit.first);
  });
  const std::string name = name_of_rail(membership, *rail);
  const Problem problem = culprit.broken ? Problem::broken : Problem::slow;
  return {culprit.kind,
          problem,
          {name},
          {.message = fmt::format("the rail {} is {}: {}", name, word_for(problem),
                                  evidence_of(culprit, "")),
           .cause = "other rails did well, which points at its switches, or at a setting that its "
                    "ports share",
           .remedy = "compare its switches' counters, and its ports' MTU and flow control, with "
                     "another rail's",
           .host = membership.member_of(culprit.first).host}};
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

/// "5 endpoints are slow: a, b, c, d, e", with the first one's advice.
Fault fault_of_many(std::span<const Finding* const> alike) {
  std::vector<std::string> names;
  for (const Finding* finding : alike)
    names.push_back(fmt::format("{}", fmt::join(finding->names, " - ")));
  const Finding& first = *alike.front();
  Fault fault = first.fault;
  fault.message =
      fmt::format("{} are {}: {}. For one, {}", format_count(alike.size(), word_for(first.kind)),
                  word_for(first.problem), list_names(names), first.fault.message);
  return fault;
}

void announce_findings(const std::vector<Finding>& findings, result::Result& result) {
  size_t announced = 0;
  const auto announce = [&](const Finding& finding, Fault fault) {
    // The first error is never left out, since it decides the status.
    const bool is_error = finding.problem != Problem::slow;
    if (++announced > kMostFindingsAnnounced && !(is_error && result.errors.empty())) return;
    fault.step = "mesh";
    if (fault.host.empty()) fault.host = finding.names.front();
    if (is_error) return result.add_error(std::move(fault));
    result.warn(fault.message + "; " + fault.remedy);
  };
  std::vector<std::vector<const Finding*>> groups;
  for (const Finding& finding : findings) {
    const auto like = std::ranges::find_if(groups, [&](const auto& group) {
      return finding.problem != Problem::lost && group.front()->problem == finding.problem &&
             group.front()->kind == finding.kind &&
             group.front()->fault.cause == finding.fault.cause;
    });
    (like == groups.end() ? groups.emplace_back() : *like).push_back(&finding);
  }
  for (const std::vector<const Finding*>& alike : groups) {
    if (alike.size() > kMostLikeFindings) {
      announce(*alike.front(), fault_of_many(alike));
    } else {
      for (const Finding* finding : alike) announce(*finding, finding->fault);
    }
  }
}

}  // namespace

void record_findings(const Membership& membership, const Rails& rails,
                     const std::vector<Culprit>& culprits, result::Result& result) {
  std::vector<Finding> findings = find_faults_of_the_setup(membership, rails, result);
  std::set<std::vector<std::string>> slow_by_line_rate;
  for (const Finding& finding : findings) {
    if (finding.problem == Problem::slow) slow_by_line_rate.insert(finding.names);
  }
  const Direction direction = direction_of(result.parameters);
  for (const Culprit& culprit : culprits) {
    Finding finding = culprit.kind == Culprit::Kind::rail
                          ? describe_rail(membership, rails, culprit)
                          : describe_culprit(membership, culprit, direction);
    if (culprit.broken || !slow_by_line_rate.contains(finding.names))
      findings.push_back(std::move(finding));
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& one) { return one.problem != Problem::slow; });
  Json& listed = result.details["culprits"] = Json::array();
  for (const Finding& finding : findings) {
    listed.push_back({{"kind", word_for(finding.kind)},
                      {"problem", word_for(finding.problem)},
                      {"names", finding.names},
                      {"text", finding.fault.headline()}});
    if (finding.kind == Culprit::Kind::link) listed.back()["one_way"] = finding.is_one_way;
  }
  announce_findings(findings, result);
}

}  // namespace rdmascope::mesh
