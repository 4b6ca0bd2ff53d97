#include "judge/idle_ports.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace rdmascope::judge {
namespace {

using result::Finding;
using result::Part;
using result::Problem;

struct IdlePort {
  enum class State { down, unaddressed, unanswered };

  State state = State::down;
  /// Somebody has given it an address, or a cable.
  bool is_set_up = false;
  std::string subnet;
  bool is_fault = false;
};
using Idleness = IdlePort::State;

struct HostPorts {
  const Member* member = nullptr;
  /// With those whose fault has a finding already.
  std::set<std::string> working;
  std::map<std::string, IdlePort> idle;
  /// Where adapters have dropped off the bus, and so are not even down: how many ports it should
  /// have, and the names that it lacks.
  size_t due = 0;
  std::vector<std::string> lacking;
};
using Hosts = std::vector<HostPorts*>;

std::map<std::string, HostPorts> ports_by_machine(const Membership& membership,
                                                  const std::vector<uint32_t>& unpaired) {
  std::map<std::string, HostPorts> hosts;
  for (const Member& member : membership.members) {
    if (member.absence) continue;
    HostPorts& host = hosts[member.survey.machine];
    host.member = &member;
    for (const PortOffer& offer : member.survey.offers) host.working.insert(offer.port);
    for (const PortOffer& offer : member.survey.unaddressed)
      host.idle[offer.port] = {Idleness::unaddressed};
    for (const auto& [port, should_work, subnet] : member.survey.down)
      host.idle[port] = {Idleness::down, should_work, subnet, should_work};
  }
  for (const uint32_t endpoint : unpaired) {
    if (membership.member_of(endpoint).absence) continue;
    HostPorts& host = hosts[membership.member_of(endpoint).survey.machine];
    const PortOffer& offer = membership.offer_of(endpoint);
    host.working.erase(offer.port);
    host.idle[offer.port] = {offer.is_link_local() ? Idleness::unaddressed : Idleness::unanswered,
                             !offer.is_link_local(), offer.subnet};
  }
  return hosts;
}

/// Hosts of a kind have one model of CPU and, where names are a word and a number, one word.
std::map<std::string, Hosts> by_kind(const Hosts& hosts) {
  std::set<std::string> words;
  for (const HostPorts* host : hosts) words.insert(without_numbers(host->member->facts.name));
  const bool names_tell = 2 * words.size() <= hosts.size() + 1;
  std::map<std::string, Hosts> kinds;
  for (HostPorts* host : hosts) {
    const host::Facts& facts = host->member->facts;
    kinds[facts.cpu + (names_tell ? without_numbers(facts.name) : "")].push_back(host);
  }
  return kinds;
}

/// The greatest count that most of the hosts reach.
size_t usual_count(const Hosts& hosts, const std::function<size_t(const HostPorts&)>& count_of) {
  std::vector<size_t> counts;
  for (const HostPorts* host : hosts) counts.push_back(count_of(*host));
  std::ranges::sort(counts);
  return counts[(counts.size() - 1) / 2];
}

/// By name, on how many hosts a port is meant to work, and on how many it is there at all.
struct Twins {
  explicit Twins(const Hosts& among) : hosts(among.size()) {
    for (const HostPorts* host : among) {
      for (const std::string& name : host->working) ++in_use[name];
      for (const auto& [name, port] : host->idle) ++(port.is_set_up ? in_use : unused)[name];
    }
  }
  bool are_in_use(const std::string& name, const IdlePort& port) {
    return in_use[name] > (port.is_set_up ? 1 : 0) && 2 * in_use[name] >= hosts;
  }

  size_t hosts;
  std::map<std::string, size_t> in_use;
  std::map<std::string, size_t> unused;
};

// Names may differ from host to host, so the counts are compared too.
void hold_against_its_kind(const Hosts& kind, Twins& twins) {
  const auto working = [](const HostPorts& host) { return host.working.size(); };
  const auto excused = [](const HostPorts& host) {
    return host.working.size() + host.member->survey.left_out;
  };
  const size_t usual = usual_count(kind, working);
  const size_t usual_excused = usual_count(kind, excused);
  for (HostPorts* host : kind) {
    size_t faults = 0;
    for (auto& [name, port] : host->idle) {
      port.is_fault |= twins.are_in_use(name, port) || host->working.empty();
      faults += port.is_fault ? 1 : 0;
    }
    if (working(*host) + faults >= usual || excused(*host) + faults >= usual_excused) continue;
    for (auto& [name, port] : host->idle) {
      if (port.is_fault || 2 * twins.unused[name] > twins.hosts) continue;
      port.is_fault = true;
      ++faults;
    }
    if (working(*host) + faults >= usual) continue;
    host->due = usual;
    for (const auto& [name, hosts] : twins.in_use) {
      if (2 * hosts > twins.hosts && !host->working.contains(name) && !host->idle.contains(name))
        host->lacking.push_back(name);
    }
  }
}

Finding describe_idle(const std::string& host, const std::string& device, const IdlePort& port) {
  const std::string name = host + "/" + device;
  Finding finding{Part::endpoint,
                  Problem::broken,
                  {name},
                  {.remedy = fmt::format("run rdmascope doctor --device {} on {}", device, host),
                   .host = host}};
  Fault& fault = finding.fault;
  if (port.state == Idleness::down) {
    finding.problem = Problem::down;
    fault.message = name + " is down";
    fault.cause = "its cable, its transceiver or its switch's port, or it was set down";
  } else if (port.state == Idleness::unaddressed) {
    fault.message = name + " has no address";
    fault.cause = "its link is up, but a link-local address puts it on no rail";
  } else {
    fault.message = fmt::format("{}{} reaches no other port", name,
                                port.subnet.empty() ? "" : ", in " + port.subnet + ",");
    fault.cause =
        "its address or its link layer is not the others', or no route, partition or cable leads "
        "to them";
  }
  return finding;
}

Finding describe_shortage(const HostPorts& ports) {
  const std::string& host = ports.member->host;
  return {Part::host,
          Problem::down,
          {host},
          {.message =
               fmt::format("{} brings {}, and most hosts of its kind {}{}", host,
                           format_count(ports.working.size(), "port"), ports.due,
                           ports.lacking.empty() ? "" : "; it lacks " + list_names(ports.lacking)),
           .cause = "an adapter is missing, has dropped off the bus, or has no driver",
           .remedy = "see rdmascope devices, lspci and dmesg on " + host,
           .host = host}};
}

Finding describe_dark_rail(const std::string& rail, const std::vector<Finding>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Finding& port : ports) names.push_back(port.names.front());
  return {
      Part::rail,
      Problem::down,
      {rail},
      {.message = fmt::format("the rail {} is down: {}", rail, list_names(names)),
       .cause =
           "none of its ports is up, which points at its switches, or at a setting that they share",
       .remedy = "look at that rail's switches, and " + ports.front().fault.remedy,
       .host = ports.front().fault.host}};
}

}  // namespace

std::vector<Finding> find_idle_ports(const Membership& membership,
                                     const std::vector<uint32_t>& unpaired,
                                     result::Result& result) {
  std::map<std::string, HostPorts> machines = ports_by_machine(membership, unpaired);
  Hosts hosts;
  for (auto& [machine, host] : machines) hosts.push_back(&host);
  Twins anywhere(hosts);
  for (const auto& [name, kind] : by_kind(hosts)) {
    Twins of_its_kind(kind);
    hold_against_its_kind(kind, kind.size() > 1 ? of_its_kind : anywhere);
  }

  std::set<std::string> lit;
  for (const MemberPort& endpoint : membership.endpoints)
    lit.insert({endpoint.offer.port, endpoint.offer.subnet});
  std::vector<Finding> findings;
  std::map<std::string, std::vector<Finding>> dark_rails;
  std::set<std::string> to_leave_out;
  std::vector<std::string> unanswered;
  for (const HostPorts* host : hosts) {
    if (host->due > 0) findings.push_back(describe_shortage(*host));
    to_leave_out.insert(host->lacking.begin(), host->lacking.end());
    for (const auto& [device, port] : host->idle) {
      if (!port.is_fault && port.state == Idleness::unanswered)
        unanswered.push_back(host->member->host + "/" + device);
      if (!port.is_fault) continue;
      to_leave_out.insert(device);
      // A routed rail has many subnets, and one name.
      const std::string& rail =
          port.subnet.empty() || anywhere.in_use[device] > 1 ? device : port.subnet;
      const bool is_dark = port.state == Idleness::down && !lit.contains(rail);
      (is_dark ? dark_rails[rail] : findings)
          .push_back(describe_idle(host->member->host, device, port));
    }
  }
  for (const auto& [rail, ports] : dark_rails)
    findings.push_back(ports.size() > 1 ? describe_dark_rail(rail, ports) : ports.front());
  for (Finding& finding : findings) {
    finding.fault.remedy += to_leave_out.empty()
                                ? "; to test fewer ports, name them with --device"
                                : fmt::format("; to test the rest, give --device ^{:.400}",
                                              fmt::format("{}", fmt::join(to_leave_out, ",")));
  }
  if (!unanswered.empty())
    result.warn(fmt::format("no other port of the mesh answers {}, so no flow ran there",
                            list_names(unanswered)));
  return findings;
}

}  // namespace rdmascope::judge
