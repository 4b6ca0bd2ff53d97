#include "judge/wording.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "catalog/naming.h"
#include "experiments/experiments.h"

namespace rdmascope::judge {
namespace {

using result::Part;
using result::Problem;
using Way = Culprit::Way;

class Wording {
 public:
  Wording(const Culprit& culprit, const Membership& membership, const Rails& rails,
          const Evidence& evidence)
      : culprit_(culprit),
        membership_(membership),
        rails_(rails),
        evidence_(evidence),
        map_(evidence.layout.map),
        example_(culprit.bad_flows.front()) {}

  result::Finding describe() {
    finding_.kind = culprit_.kind;
    finding_.problem = culprit_.symptom == Symptom::failure ? Problem::broken
                       : culprit_.symptom == Symptom::loss  ? Problem::lossy
                                                            : Problem::slow;
    fault_.host = host_of(culprit_.is_an_end() ? culprit_.first : example_.flow.from);
    std::string subject;
    switch (culprit_.kind) {
      case Part::rail: subject = name_rail(); break;
      case Part::link: subject = name_link(); break;
      case Part::uplink: subject = name_uplink(); break;
      case Part::a_switch: subject = name_switch(); break;
      default: subject = name_end();
    }
    fault_.message =
        fmt::format("{} is {}{}: {}", subject, name_of(finding_.problem), way_, evidence());
    if (culprit_.place != Culprit::Place::unknown)
      fault_.message += culprit_.place == Culprit::Place::host
                            ? ", and over loopback it was slow too"
                            : ", and over loopback it did well";
    // Soft-RoCE's datagrams, which show the class, take another path each time.
    if (culprit_.passes_small_packets && !is_by_class()) {
      fault_.message += ", and with an MTU of 1024 one passed";
      fault_.cause = "it drops only large packets, so its MTU is below the ports'";
      fault_.remedy = "raise the MTU on both of its ends; until then give --mtu 1024";
    }
    if (culprit_.symptom == Symptom::ceiling) {
      fault_.cause = "its cable, its PCIe link, its host's memory or CPUs, or congestion control";
    }
    take_cause_of_probes();
    choose_check();
    return std::move(finding_);
  }

 private:
  const std::string& host_of(uint32_t endpoint) const {
    return membership_.member_of(endpoint).host;
  }

  std::vector<std::string> endpoint_names(const std::vector<uint32_t>& endpoints) const {
    std::vector<std::string> names;
    names.reserve(endpoints.size());
    for (const uint32_t endpoint : endpoints) names.push_back(membership_.endpoints[endpoint].name);
    return names;
  }

  bool is_by_class() const {
    const auto found = evidence_.causes.find(example_.flow);
    return found != evidence_.causes.end() && found->second.step == experiments::kByClass;
  }

  // Between switches, the mesh knows better than one flow what a dead path means.
  void take_cause_of_probes() {
    const auto found = evidence_.causes.find(example_.flow);
    if (found == evidence_.causes.end() || culprit_.symptom != Symptom::failure) return;
    const Fault& probes = found->second;
    if (!culprit_.is_an_end() && culprit_.kind != Part::link && !is_by_class()) return;
    if (!culprit_.passes_small_packets || is_by_class()) fault_.message += "; " + probes.message;
    fault_.cause = probes.cause;
    fault_.remedy = probes.remedy;
  }

  std::string evidence() const {
    if (culprit_.symptom == Symptom::ceiling) {
      return fmt::format("the best of its {}{} reached {:.0f}% of its ceiling, with more QPs too",
                         format_count(culprit_.flows, "flow"), role_,
                         std::floor(100 * example_.share));
    }

    if (culprit_.symptom == Symptom::capacity) {
      return fmt::format("under load it carried at most {}, and its peers {}",
                         figure_text(Unit::bytes_per_second, culprit_.carried),
                         figure_text(Unit::bytes_per_second, culprit_.peers_carried));
    }
    const std::string flows = fmt::format("{} of its {}{}", format_count(culprit_.bad_flows.size()),
                                          format_count(culprit_.flows, "flow"), role_);
    if (culprit_.symptom == Symptom::failure) return flows + " failed";
    if (culprit_.symptom == Symptom::loss) {
      uint64_t losses = 0;
      for (const Observation& run : culprit_.bad_flows) losses += run.losses;
      return fmt::format("{} lost packets or sent them again, {} in all", flows,
                         format_count(losses, "time"));
    }
    const std::string worse = fmt::format("{:.{}f} times worse than a good one", culprit_.slowdown,
                                          culprit_.slowdown < 1.5 ? 2 : 1);
    return fmt::format("{} {} {}{}", flows, culprit_.symptom == Symptom::tail ? "had a p99" : "did",
                       worse,
                       culprit_.symptom == Symptom::slowness_under_load ? ", under load" : "");
  }

  std::string name_rail() {
    const auto rail =
        std::ranges::find_if(rails_.rails, [&](const std::vector<uint32_t>& endpoints) {
          return std::ranges::binary_search(endpoints, culprit_.first);
        });
    finding_.names = {membership_.name_of_rail(*rail)};
    fault_.cause =
        "other rails did well, which points at its switches, or at a setting that its ports share";
    fault_.remedy =
        "compare its switches' counters, and its ports' MTU and flow control, with another rail's";
    return "the rail " + finding_.names[0];
  }

  std::string name_end() {
    const Member& member = membership_.member_of(culprit_.first);
    const std::string& endpoint = membership_.endpoints[culprit_.first].name;
    const std::string& name =
        finding_.names.emplace_back(culprit_.kind == Part::host ? member.host : endpoint);
    finding_.hosts = {member.host};
    const Direction direction = evidence_.rules.direction;
    if (culprit_.way != Way::both) {
      const bool is_client = culprit_.way == Way::from;
      role_ = is_client ? " as a client" : " as a server";
      if (direction != Direction::both_ways)
        role_ +=
            fmt::format(", in which it {} the data,",
                        is_client == (direction == Direction::to_server) ? "sends" : "receives");
    }
    const std::string& port = membership_.offer_of(culprit_.first).port;
    const std::string doctor =
        fmt::format("run rdmascope doctor{} on {}",
                    port.empty() || name != endpoint ? "" : " --device " + port, member.host);
    fault_.cause = "the flows between the others did well, which points at it or its cable";
    fault_.remedy = doctor + ", with a sound host as its PEER";
    if (culprit_.stands_alone) fault_.cause = "it is the one end that all those flows share";
    if (culprit_.place == Culprit::Place::cable) {
      fault_.cause = "its cable or its switch's port, since a loopback does not use those";
      fault_.remedy =
          "reseat or replace the cable, and compare the switch port's speed and counters";
    } else if (culprit_.place == Culprit::Place::host) {
      fault_.cause = "its host: the PCIe link, the memory or the CPUs";
      fault_.remedy = doctor;
    }
    // With what else a reader may know it by: "192.0.2.3 (node3)", "node3 (rank 2)".
    if (member.facts.name != member.host) return fmt::format("{} ({})", name, member.facts.name);
    return member.rank && name == endpoint && name == member.host
               ? fmt::format("{} (rank {})", name, *member.rank)
               : name;
  }

  std::string name_link() {
    std::vector<std::string>& names = finding_.names;
    for (const uint32_t end : {culprit_.first, culprit_.second})
      names.push_back(culprit_.between_hosts ? host_of(end) : membership_.endpoints[end].name);
    if (culprit_.way != Way::both) role_ = fmt::format(", with {} as the client,", names[0]);
    const Direction direction = evidence_.rules.direction;
    const bool is_one_way = culprit_.way != Way::both && direction != Direction::both_ways;
    finding_.one_way = is_one_way;
    if (is_one_way && direction == Direction::to_client) std::ranges::reverse(names);
    fault_.cause = "other flows of both ends did well, which points at the path between them";
    fault_.remedy = fmt::format("run rdmascope doctor on {}, with {} as its PEER",
                                host_of(culprit_.first), host_of(culprit_.second));
    return is_one_way ? fmt::format("the link from {} to {}", names[0], names[1])
                      : fmt::format("the link between {} and {}", names[0], names[1]);
  }

  /// "the leaf 10.1.1.254", "the pod of the leaf of node7"
  std::string title_of(uint32_t zone) const {
    if (zone >= fabric::kPod) return "the pod of " + title_of(zone - fabric::kPod);
    const std::vector<std::string> names = map_.names_of(zone);
    return names.empty() ? "the leaf of " + membership_.endpoints[zone].name
                         : "the leaf " + names[0];
  }

  std::string name_uplink() {
    // Each cable that it may be, with its names.
    std::vector<std::pair<fabric::Link, std::vector<std::string>>> cables;
    for (const fabric::Link& link : culprit_.links) {
      auto cable =
          std::ranges::find_if(cables, [&](const auto& known) { return known.first.may_be(link); });
      if (cable == cables.end()) cable = cables.emplace(cable, link, std::vector<std::string>());
      cable->first.is_known |= link.is_known;
      const std::vector<std::string> names =
          link.is_known ? map_.names_of(link) : map_.topology_names_of(link.zone);
      for (const std::string& name : names) {
        result::add_once(cable->second, name);
        result::add_once(finding_.names, name);
      }
    }
    std::vector<std::string> titles;
    titles.reserve(cables.size());
    for (const auto& [link, names] : cables) {
      titles.push_back(
          link.is_known && !names.empty()
              ? fmt::format("the uplink {} of {}", fmt::join(names, " - "), title_of(link.zone))
              : "an uplink of " + title_of(link.zone));
    }
    fault_.cause =
        "flows of the same ports did well on other paths, which points at that cable, its "
        "transceivers or its switch ports";
    fault_.remedy =
        "read the counters at both of its ends; take it out of the routes until it is mended";
    std::string subject = fmt::format("{}", fmt::join(titles, " or "));
    if (cables.size() > 1) {
      fault_.cause =
          "all its flows have crossed both, so it is either of them, or the switch between them";
      fault_.remedy = "read the counters of both";
    } else if (!cables.empty() && !cables[0].first.is_dead_end &&
               evidence_.rules.direction != Direction::both_ways) {
      finding_.direction = culprit_.way == Way::both   ? "both"
                           : culprit_.way == Way::from ? "up"
                                                       : "down";
      way_ = culprit_.way == Way::both   ? " both ways"
             : culprit_.way == Way::from ? " going up"
                                         : " going down";
    }
    if (culprit_.between[0].empty()) return subject;
    finding_.between = {endpoint_names(culprit_.between[0]), endpoint_names(culprit_.between[1])};
    const std::string sides =
        fmt::format("between {} on one side and {} on the other",
                    list_names(finding_.between->at(0), 4), list_names(finding_.between->at(1), 4));
    if (!cables.empty()) return fmt::format("{}, {},", subject, sides);
    fault_.cause =
        "flows of the same ports did well with other partners, which points at a link between "
        "switches";
    fault_.remedy =
        "read the counters of the switches between those ports; with --topology the mesh names the "
        "leaf";
    return "a link " + sides;
  }

  std::string name_switch() {
    finding_.names = map_.names_of(culprit_.first);
    for (const fabric::Link& link : culprit_.links) {
      if (link.to == fabric::kUnknown) continue;
      for (const std::string& name : map_.names_of(link.to)) result::add_once(finding_.names, name);
    }
    fault_.cause = "the flows through it were bad whichever ports they had, and others did well";
    fault_.remedy = "read that switch's log and counters, and compare its settings with its peers'";
    if (culprit_.symptom == Symptom::capacity) {
      fault_.cause =
          "its ports are as fast as others, so its uplinks are fewer or slower than its peers'";
      fault_.remedy = "see whether all of its uplinks are up, at their speed, and in its routes";
    }
    if (culprit_.first == fabric::kUnknown) return "a spine that answers no trace";
    if (finding_.names.empty())
      finding_.names = {"of " + membership_.endpoints[culprit_.first].name};
    return culprit_.first < membership_.endpoints.size()
               ? title_of(culprit_.first)
               : "the spine " + list_names(finding_.names, 3);
  }

  // What shows only under load, or only now and then, takes the whole mesh.
  void choose_check() {
    const auto [from, to] = example_.flow;
    if (!culprit_.is_an_end()) {
      for (const Flow way : evidence_.ways_of(example_.flow)) {
        const fabric::Hops hops = map_.hops_of(way, example_.label);
        if (hops.size() > 1 && !finding_.path) finding_.path.emplace(hops.begin() + 1, hops.end());
      }
    }
    if (example_.is_loaded || example_.is_cut || culprit_.symptom >= Symptom::capacity ||
        evidence_.layout.is_inside_a_host(example_.flow))
      return;
    finding_.hosts_to_check = {host_of(from), host_of(to)};
    options::Settings& options = finding_.options_to_check;
    std::vector<std::string> ports{membership_.offer_of(from).port};
    result::add_once(ports, membership_.offer_of(to).port);
    if (!ports[0].empty()) options["device"] = fmt::format("{}", fmt::join(ports, ","));
    if (example_.label != 0) options["flow-label"] = std::to_string(example_.label);
    if (example_.label != 0 && evidence_.rules.spreads_qps) options["flow-label-step"] = "1";
    if (culprit_.symptom == Symptom::loss) {
      options["expect"] = fmt::format("{} == 0", evidence_.rules.loss_figure);
      options["repeat"] = "5";
    } else if (culprit_.symptom != Symptom::failure) {
      const result::Figure& figure = evidence_.rules.figure;
      const bool is_rate = figure.better == Better::more;
      const std::string name = culprit_.symptom == Symptom::tail ? "p99"
                               : figure.statistic                ? "p50"
                                                                 : figure.name;
      // The figure of a flow in both directions is their sum, and its cost that of the slower.
      const double bound =
          is_rate ? (example_.figure - 1 / example_.cost) + 1 / culprit_.bound : culprit_.bound;
      options["expect"] = fmt::format("{} {} {:.0f}{}", name, is_rate ? '>' : '<', bound,
                                      figure.is_time()                        ? "ns"
                                      : figure.unit == Unit::bytes_per_second ? "B/s"
                                                                              : "");
    }
  }

  const Culprit& culprit_;
  const Membership& membership_;
  const Rails& rails_;
  const Evidence& evidence_;
  const fabric::Map& map_;
  const Observation& example_;
  result::Finding finding_;
  Fault& fault_ = finding_.fault;
  /// What follows its problem, and what follows its flows.
  std::string way_;
  std::string role_;
};

}  // namespace

result::Finding describe(const Culprit& culprit, const Membership& membership, const Rails& rails,
                         const Evidence& evidence) {
  return Wording(culprit, membership, rails, evidence).describe();
}

}  // namespace rdmascope::judge
