#include "score.h"

#include <fmt/format.h>

#include <set>

namespace fabrics {
namespace {

using rdmascope::result::Finding;
using Named = rdmascope::result::Part;
using Part = Planted::Part;

/// `partly` is a part of what was planted, or the right part with the wrong problem.
enum class Match { no, partly, exactly };

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

class Matcher {
 public:
  Matcher(const Fabric& fabric, const Finding& culprit) : fabric_(fabric), culprit_(culprit) {}

  Match with(const Planted& fault) const {
    const Match part = with_part(fault);
    const bool is_by_size = fault.how.ends_with("large packets");
    const bool is_right = rdmascope::name_of(culprit_.problem) == fault.problem &&
                          is_by_size == (culprit_.text.find("MTU") != std::string::npos);
    return part == Match::exactly && !is_right ? Match::partly : part;
  }

 private:
  static Match best(bool exactly, bool partly) {
    return exactly ? Match::exactly : partly ? Match::partly : Match::no;
  }

  bool names_a_port(const auto& holds) const {
    return (culprit_.kind == Named::endpoint || culprit_.kind == Named::host) &&
           std::ranges::any_of(fabric_.ports, [&](const Port& port) {
             return holds(port) && culprit_.names == std::vector{fabric_.endpoint_name(port)} &&
                    culprit_.hosts == std::vector{fabric_.host_name(port.host)};
           });
  }

  bool names_switch(uint32_t number) const {
    const Switch& own = fabric_.switches[number];
    const auto names_end = [&](uint32_t cable) {
      return has(culprit_.names,
                 fabric_.cables[cable].addresses[fabric_.cables[cable].ends[0] == number ? 0 : 1]);
    };
    return has(culprit_.names, own.name) || has(culprit_.names, own.loopback) ||
           std::ranges::any_of(own.uplinks, names_end) ||
           std::ranges::any_of(own.downlinks, names_end) ||
           std::ranges::any_of(fabric_.ports, [&](const Port& port) {
             return port.leaf == number &&
                    (has(culprit_.names, address_text(fabric_.gateway_of(port))) ||
                     has(culprit_.names, "of " + fabric_.endpoint_name(port)));
           });
  }

  /// One of its groups is all below the switch, or with `whole_pod` in its pod, and none of the
  /// other.
  bool is_between(const Switch& lower, bool whole_pod) const {
    if (!culprit_.between) return false;
    std::set<std::string> below;
    for (const Port& port : fabric_.ports) {
      const Switch& leaf = fabric_.switches[port.leaf];
      if (whole_pod ? leaf.pod == lower.pod : &leaf == &lower)
        below.insert(fabric_.endpoint_name(port));
    }
    const auto is_below = [&](const std::string& name) { return below.contains(name); };
    const auto& sides = *culprit_.between;
    return (std::ranges::all_of(sides[0], is_below) && std::ranges::none_of(sides[1], is_below)) ||
           (std::ranges::all_of(sides[1], is_below) && std::ranges::none_of(sides[0], is_below));
  }

  bool names_cable(const Cable& cable) const {
    if (culprit_.kind != Named::uplink) return false;
    const Switch& lower = fabric_.switches[cable.ends[0]];
    if (has(culprit_.names, cable.addresses[0]) || has(culprit_.names, cable.addresses[1]))
      return true;
    if (culprit_.between) return is_between(lower, lower.tier > 0);
    // By its switches: the upper one, and the lower unless that has no address of its own.
    const bool has_own_address = lower.answer == Switch::Answer::loopback;
    return names_switch(cable.ends[1]) && (!has_own_address || names_switch(cable.ends[0])) &&
           fabric_.switches[cable.ends[1]].answer != Switch::Answer::link;
  }

  bool names_a_cable_of(const Switch& own) const {
    const auto is_named = [&](uint32_t cable) { return names_cable(fabric_.cables[cable]); };
    return std::ranges::any_of(own.uplinks, is_named) ||
           std::ranges::any_of(own.downlinks, is_named);
  }

  Match with_uplink(const Planted& fault) const {
    const Cable& cable = fabric_.cables[fault.number];
    const std::string way = fault.how.substr(0, fault.how.find(' '));
    // What is lost for an acknowledgement spoils the flows of the other direction too.
    const bool has_its_way = !culprit_.direction || culprit_.direction == way || way == "both" ||
                             fault.problem != "slow";
    const Switch& lower = fabric_.switches[cable.ends[0]];

    const bool has_no_leaves = fabric_.kind != Fabric::Kind::routed && !fabric_.has_topology;
    // Without leaves, the groups of two faults on one rail run together.
    const bool is_mixed = has_no_leaves && culprit_.between && fabric_.faults.size() > 1 &&
                          rdmascope::name_of(culprit_.problem) == fault.problem;
    const bool holds_it =
        culprit_.kind == Named::uplink
            ? is_mixed || is_between(lower, true)
            : culprit_.kind == Named::a_switch && lower.tier == 0 && names_switch(cable.ends[0]);
    // The path between two ports holds it too.
    Finding as_groups = culprit_;
    if (culprit_.kind == Named::link)
      as_groups.between = {{culprit_.names[0]}, {culprit_.names[1]}};
    if (culprit_.kind == Named::link)
      return best(false, Matcher(fabric_, as_groups).is_between(lower, lower.tier > 0));
    return best(names_cable(cable) && has_its_way && culprit_.hosts.empty(),
                names_cable(cable) || holds_it);
  }

  Match with_part(const Planted& fault) const {
    const uint32_t number = fault.number;
    const bool is_switch = culprit_.kind == Named::a_switch;
    switch (fault.part) {
      case Part::port:
        return best(names_a_port([&](const Port& port) { return &port == &fabric_.ports[number]; }),
                    false);
      case Part::host:
        return best(culprit_.kind == Named::host &&
                        culprit_.names == std::vector{fabric_.host_name(number)},
                    names_a_port([&](const Port& port) { return port.host == number; }));
      case Part::rail:
        return best(culprit_.kind == Named::rail &&
                        std::ranges::any_of(fabric_.ports,
                                            [&](const Port& port) {
                                              const std::string subnet =
                                                  address_text(port.address & 0xfff00000) + "/12";
                                              return port.rail == number &&
                                                     (has(culprit_.names,
                                                          "of " + fabric_.endpoint_name(port)) ||
                                                      has(culprit_.names, subnet));
                                            }),
                    names_a_port([&](const Port& port) { return port.rail == number; }));
      case Part::uplink: return with_uplink(fault);
      case Part::spine:
        return best(
            is_switch &&
                (names_switch(number) || (culprit_.names.empty() && fault.problem == "broken")),
            names_a_cable_of(fabric_.switches[number]) ||
                (culprit_.kind == Named::uplink && is_between(fabric_.switches[number], true)));
      case Part::leaf: break;
    }
    return best(is_switch && names_switch(number),
                names_a_cable_of(fabric_.switches[number]) ||
                    (fault.how.starts_with("at") &&
                     names_a_port([&](const Port& port) { return port.leaf == number; })));
  }

  const Fabric& fabric_;
  const Finding& culprit_;
};

}  // namespace

void Score::add(const Fabric& fabric, const Answer& answer, bool prints_all) {
  std::set<const Planted*> named;
  bool blames_a_sound_part = false;
  for (const Finding& culprit : answer.culprits) {
    Match best = Match::no;
    for (const Planted& fault : fabric.faults) {
      const Match match = Matcher(fabric, culprit).with(fault);
      best = std::max(best, match);
      if (match == Match::exactly) named.insert(&fault);
    }
    blames_a_sound_part |= best == Match::no;
  }
  const bool passes_a_fault = answer.has_passed && !fabric.faults.empty();
  const bool is_exact = named.size() == fabric.faults.size() &&
                        answer.culprits.size() == named.size() && !blames_a_sound_part &&
                        answer.has_passed == fabric.faults.empty();
  ++fabrics;
  with_faults += fabric.faults.empty() ? 0 : 1;
  faults_passed += passes_a_fault ? 1 : 0;
  sound_part_blamed += blames_a_sound_part ? 1 : 0;
  exact += is_exact ? 1 : 0;
  most_rounds = std::max(most_rounds, answer.rounds);
  most_ports = std::max<uint64_t>(most_ports, fabric.ports.size());
  if (is_exact && !prints_all) return;
  fmt::print(stderr, "{} {}\n  {} rounds, {}\n",
             passes_a_fault        ? "PASSED"
             : blames_a_sound_part ? "BLAMED"
             : is_exact            ? "EXACT"
                                   : "INEXACT",
             fabric.summary(), answer.rounds, answer.has_passed ? "pass" : "no pass");
  for (const Finding& culprit :
       std::span(answer.culprits).first(std::min<size_t>(answer.culprits.size(), 5)))
    fmt::print(stderr, "  named: {:.250}\n", culprit.text);
  if (answer.culprits.size() > 5) fmt::print(stderr, "  and {} more\n", answer.culprits.size() - 5);
}

}  // namespace fabrics
