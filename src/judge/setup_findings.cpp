#include <fmt/ranges.h>

#include "base/text.h"
#include "judge/findings.h"

namespace rdmascope::judge {
namespace {

class SetupFindings {
 public:
  SetupFindings(const Membership& membership, const Rails& rails, result::Result& result)
      : membership_(membership), rails_(rails), result_(result) {}

  std::vector<Finding> find() {
    find_absences();
    find_unusable_ports();
    find_down_ports();
    find_miscabled_ports();
    find_hosts_apart();
    find_lower_line_rates();
    warn_of_missing_ports();
    return std::move(findings_);
  }

 private:
  std::string port_name(uint32_t endpoint) const {
    return membership_.member_of(endpoint).host + "/" + membership_.offer_of(endpoint).port;
  }

  // Those with one reason stand together.
  void find_absences() {
    std::map<std::string, size_t> by_reason;
    for (const Member& member : membership_.members) {
      if (!member.absence) continue;
      std::string reason = member.absence->message + member.absence->cause;
      if (const size_t at = reason.find(member.host); at != std::string::npos)
        reason.erase(at, member.host.size());
      const auto [like, is_new] = by_reason.emplace(without_numbers(reason), findings_.size());
      if (is_new) findings_.push_back({Part::host, Problem::lost, {}, *member.absence});
      findings_[like->second].names.push_back(member.title());
    }
    for (Finding& finding : findings_) {
      finding.fault.message = list_names(finding.names) + ": " + finding.fault.message;
      finding.fault.side.clear();
      // Only where no host has a device is the mesh as a whole unsupported.
      if (!membership_.endpoints.empty() || finding.fault.kind != FaultKind::unsupported)
        finding.fault.kind = FaultKind::failed;
    }
  }

  void find_unusable_ports() {
    for (const MemberPort& endpoint : membership_.unusable) {
      Fault fault = endpoint.opened.fault.value_or(Fault());
      fault.message = endpoint.name + ": " + fault.message;
      if (!membership_.endpoints.empty()) fault.kind = FaultKind::failed;
      findings_.push_back({Part::endpoint, Problem::broken, {endpoint.name}, fault});
    }
  }

  // A port that is down everywhere has no cable by design.
  void find_down_ports() {
    std::map<std::string, std::set<uint32_t>> hosts_using;
    std::set<uint32_t> hosts;
    for (uint32_t endpoint = 0; endpoint < membership_.endpoints.size(); ++endpoint) {
      const PortOffer& offer = membership_.offer_of(endpoint);
      hosts.insert(membership_.host_of[endpoint]);
      hosts_using[offer.port].insert(membership_.host_of[endpoint]);
      if (!offer.subnet.empty()) hosts_using[offer.subnet].insert(membership_.host_of[endpoint]);
    }
    std::set<std::pair<std::string, std::string>> seen;
    for (const Member& member : membership_.members) {
      for (const PortOffer& down : member.survey.down) {
        const std::string& device = down.port;
        const bool is_in_use =
            !hosts_using[down.subnet].empty() || 2 * hosts_using[device].size() >= hosts.size();
        if (!is_in_use || hosts.size() < 2 || !seen.emplace(member.survey.machine, device).second)
          continue;
        with_down_port_.insert(member.survey.machine);
        const std::string name = member.host + "/" + device;
        findings_.push_back(
            {Part::endpoint,
             Problem::down,
             {name},
             {.message = name + " is down, and its like on other hosts is up",
              .cause = "its cable, its transceiver or its switch's port, or it was set down",
              .remedy = fmt::format("run rdmascope doctor --device {} on {}", device, member.host),
              .host = member.host}});
      }
    }
  }

  void find_miscabled_ports() {
    std::map<uint32_t, std::vector<Rails::Miscabled>> by_host;
    for (const Rails::Miscabled& port : rails_.miscabled)
      by_host[membership_.host_of[port.endpoint]].push_back(port);
    for (const auto& [number, ports] : by_host) {
      std::vector<std::string> evidence;
      for (const auto [endpoint, reaches, misses] : ports) {
        evidence.push_back(fmt::format("its {} reaches {} and not {}",
                                       membership_.offer_of(endpoint).port, port_name(reaches),
                                       port_name(misses)));
      }
      const std::string& host = membership_.member_of(ports.front().endpoint).host;
      findings_.push_back(
          {Part::host,
           Problem::miscabled,
           {host},
           {.message = fmt::format("{} is miscabled: {}", host, fmt::join(evidence, "; ")),
            .cause = "a cable is in another rail's switch, or the host gives its ports other "
                     "names or addresses than the other hosts do",
            .remedy = "see where each cable ends, with lldpcli show neighbors or iblinkinfo",
            .host = host}});
    }
  }

  // Each part may look sound in itself.
  void find_hosts_apart() {
    const std::vector<uint32_t>& host_of = membership_.host_of;
    DisjointSets parts(host_of.size());
    for (const std::vector<uint32_t>& rail : rails_.rails) {
      for (const uint32_t endpoint : rail) parts.join(host_of[rail.front()], host_of[endpoint]);
    }
    for (const Rails::Miscabled& port : rails_.miscabled)
      parts.join(host_of[port.endpoint], host_of[port.misses]);
    std::map<uint32_t, std::vector<uint32_t>> by_part;
    for (uint32_t endpoint = 0; endpoint < host_of.size(); ++endpoint)
      by_part[parts.set_of(host_of[endpoint])].push_back(endpoint);
    std::set<uint32_t> named;
    if (by_part.size() > 1 && !rails_.rails.empty()) {
      const auto main = std::ranges::max_element(
          by_part, {}, [](const auto& part) { return part.second.size(); });
      for (const auto& [number, endpoints] : by_part) {
        if (number != main->first && name_part(endpoints, main->second))
          named.insert(endpoints.begin(), endpoints.end());
      }
    }
    std::vector<std::string> unpaired;
    for (const uint32_t endpoint : rails_.unpaired) {
      if (!named.contains(endpoint)) unpaired.push_back(membership_.endpoints[endpoint].name);
    }
    if (unpaired.empty() || rails_.rails.empty()) return;
    result_.warn(fmt::format("no other port of the mesh answers {}, so no flow ran there",
                             list_names(unpaired)));
  }

  /// False if its link layer is reason enough.
  bool name_part(const std::vector<uint32_t>& endpoints, const std::vector<uint32_t>& main) {
    std::set<verbs::Fabric> fabrics;
    for (const uint32_t endpoint : main) fabrics.insert(membership_.offer_of(endpoint).fabric);
    std::set<std::string> hosts;
    for (const uint32_t endpoint : endpoints) {
      const Member& member = membership_.member_of(endpoint);
      if (!member.absence && fabrics.contains(membership_.offer_of(endpoint).fabric))
        hosts.insert(member.host);
    }
    if (hosts.empty()) return false;
    const std::vector names(hosts.begin(), hosts.end());
    const std::string& other = membership_.member_of(main.front()).host;
    findings_.push_back(
        {Part::host,
         Problem::broken,
         names,
         {.message = fmt::format("no rail connects {} to {} and the hosts that it reaches",
                                 list_names(names), other),
          .cause = "a link between switches is down, a route or a partition is missing, or they "
                   "are on separate fabrics",
          .remedy = fmt::format("run rdmascope doctor on {}, with {} as its PEER", names.front(),
                                other)}});
    return true;
  }

  void find_lower_line_rates() {
    std::set<std::string> seen;
    for (const std::vector<uint32_t>& rail : rails_.rails) {
      const double usual = membership_.line_rate_of_rail(rail);
      for (const uint32_t endpoint : rail) {
        const double own = membership_.offer_of(endpoint).line_rate;
        if (own <= 0 || own >= usual || !seen.insert(port_name(endpoint)).second) continue;
        const std::string& name = membership_.endpoints[endpoint].name;
        findings_.push_back(
            {Part::endpoint,
             Problem::slow,
             {name},
             {.message = fmt::format("{} is slow: its link runs at {:g} Gb/s, and others of its "
                                     "rail at {:g} Gb/s",
                                     name, own / 1e9, usual / 1e9),
              .cause = "it has trained at a lower speed or width, or is a slower adapter",
              .remedy = "reseat or replace its cable, and compare its switch port's speed",
              .host = membership_.member_of(endpoint).host}});
      }
    }
  }

  // An adapter that has dropped off the bus is not even down.
  void warn_of_missing_ports() {
    std::map<std::string, std::pair<std::string, std::set<std::string>>> by_machine;
    for (const Member& member : membership_.members) {
      if (member.absence) continue;
      auto& [name, ports] = by_machine[member.survey.machine];
      name = member.host;
      for (const PortOffer& offer : member.survey.offers) ports.insert(offer.port);
    }
    std::map<size_t, size_t> hosts_with;
    for (const auto& [machine, host] : by_machine) ++hosts_with[host.second.size()];
    const auto usual = std::ranges::find_if(
        hosts_with, [&](const auto& entry) { return 2 * entry.second > by_machine.size(); });
    if (usual == hosts_with.end()) return;
    std::vector<std::string> names;
    for (const auto& [machine, host] : by_machine) {
      if (host.second.size() < usual->first && !with_down_port_.contains(machine))
        names.push_back(host.first);
    }
    if (names.empty()) return;
    result_.warn(fmt::format("most hosts bring {}, but not {}; see rdmascope devices there",
                             format_count(usual->first, "port"), list_names(names)));
  }

  const Membership& membership_;
  const Rails& rails_;
  result::Result& result_;
  std::vector<Finding> findings_;
  std::set<std::string> with_down_port_;
};

}  // namespace

std::vector<Finding> find_faults_of_the_setup(const Membership& membership, const Rails& rails,
                                              result::Result& result) {
  return SetupFindings(membership, rails, result).find();
}

}  // namespace rdmascope::judge
