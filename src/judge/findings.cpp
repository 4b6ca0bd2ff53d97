#include "judge/findings.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "catalog/naming.h"
#include "diagnosis/suspicions.h"
#include "judge/drift.h"
#include "judge/idle_ports.h"
#include "judge/wording.h"
#include "traffic/metrics.h"

namespace rdmascope::judge {
namespace {

class SetupFindings {
 public:
  SetupFindings(const Membership& membership, const Rails& rails, result::Result& result)
      : membership_(membership), rails_(rails), result_(result) {}

  std::vector<Finding> find() {
    find_absences();
    find_unusable_ports();
    find_shared_addresses();
    find_miscabled_ports();

    std::ranges::move(find_idle_ports(membership_, find_hosts_apart(), result_),
                      std::back_inserter(findings_));
    find_split_rails();
    find_lower_line_rates();
    std::ranges::move(find_drift(membership_, rails_, result_), std::back_inserter(findings_));
    for (Finding& finding : findings_) {
      if (finding.hosts.empty() && finding.kind != Part::rail && finding.kind != Part::uplink &&
          !finding.fault.host.empty() && finding.problem != Problem::lost)
        finding.hosts = {finding.fault.host};
    }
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
      if (!member.host.empty()) result::add_once(findings_[like->second].hosts, member.host);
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
      findings_.back().hosts = {membership_.members[endpoint.member].host};
    }
  }

  // Cables from host to host may each have the same pair of addresses.
  void find_shared_addresses() {
    std::map<std::string, std::map<uint32_t, uint32_t>> by_address_and_host;
    for (uint32_t endpoint = 0; endpoint < membership_.endpoints.size(); ++endpoint) {
      const PortOffer& offer = membership_.offer_of(endpoint);
      if (offer.address && !offer.subnet.empty())
        by_address_and_host[offer.dialled_at()][offer.host] = endpoint;
    }
    std::vector<size_t> rail_of(membership_.endpoints.size(), SIZE_MAX);
    for (size_t rail = 0; rail < rails_.rails.size(); ++rail) {
      for (const uint32_t endpoint : rails_.rails[rail]) rail_of[endpoint] = rail;
    }
    for (const auto& [address, owners] : by_address_and_host) {
      Finding finding{Part::endpoint, Problem::broken};
      std::set<size_t> rails;
      for (const auto& [host, endpoint] : owners) {
        finding.names.push_back(membership_.endpoints[endpoint].name);
        finding.hosts.push_back(membership_.member_of(endpoint).host);
        rails.insert(rail_of[endpoint]);
      }
      if (owners.size() < 2 || (rails.size() == owners.size() && !rails.contains(SIZE_MAX)))
        continue;
      finding.fault = {
          .message =
              fmt::format("{} have the same address, {}", list_names(finding.names), address),
          .cause = "what is sent to one may reach another, and they cannot reach each other",
          .remedy = "give each port an address of its own",
          .host = finding.hosts.front()};
      findings_.push_back(std::move(finding));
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

  // Each part may look sound in itself. Gives the unpaired endpoints that this does not explain.
  std::vector<uint32_t> find_hosts_apart() {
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
    // Without any rail the mesh as a whole fails.
    std::vector<uint32_t> unpaired = rails_.unpaired;
    std::erase_if(unpaired, [&](uint32_t endpoint) {
      return named.contains(endpoint) || rails_.rails.empty();
    });
    return unpaired;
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
    Finding& finding = findings_.emplace_back(cut_between(endpoints, main));
    finding.fault.message = fmt::format("no rail connects {} to {} and the hosts that it reaches",
                                        list_names(names), other);
    // Hosts that reach each other are cut off by their switch.
    if (names.size() == 1) finding = {Part::host, Problem::broken, names, finding.fault};
    if (names.size() == 1) finding.hosts = names;
    return true;
  }

  Finding cut_between(const std::vector<uint32_t>& few, const std::vector<uint32_t>& many) const {
    std::vector<std::vector<std::string>> sides;
    for (const std::vector<uint32_t>* endpoints : {&few, &many}) {
      sides.emplace_back();
      for (const uint32_t endpoint : *endpoints)
        sides.back().push_back(membership_.endpoints[endpoint].name);
    }
    const std::string& host = membership_.member_of(few.front()).host;
    return {
        .kind = Part::uplink,
        .problem = Problem::broken,
        .fault = {.message =
                      fmt::format("no probe passes between {} on one side and {} on the other",
                                  list_names(sides[0], 4), list_names(sides[1], 4)),
                  .cause =
                      "a link between switches is down, a route or a partition is missing, or they "
                      "are on separate fabrics",
                  .remedy = fmt::format("run rdmascope doctor on {}, with {} as its PEER", host,
                                        membership_.member_of(many.front()).host),
                  .host = host},
        .between = sides};
  }

  // A routed rail whose leaf has lost its uplinks looks like two sound ones, while another rail
  // shows that their hosts belong together.
  void find_split_rails() {
    const std::vector<std::vector<uint32_t>>& rails = rails_.rails;
    std::vector<std::set<uint32_t>> hosts(rails.size());
    for (size_t rail = 0; rail < rails.size(); ++rail) {
      for (const uint32_t endpoint : rails[rail]) hosts[rail].insert(membership_.host_of[endpoint]);
    }
    std::vector<size_t> largest_first(rails.size());
    std::iota(largest_first.begin(), largest_first.end(), 0U);
    std::ranges::stable_sort(largest_first, std::greater(),
                             [&](size_t rail) { return hosts[rail].size(); });
    std::map<std::string, size_t> largest_with_port;
    for (const size_t rail : largest_first) {
      const size_t other =
          largest_with_port.emplace(membership_.offer_of(rails[rail][0]).port, rail).first->second;
      const auto& widest = hosts[largest_first[0]];
      if (std::ranges::includes(widest, hosts[rail]) &&
          std::ranges::includes(widest, hosts[other]) &&
          std::ranges::find_first_of(hosts[rail], hosts[other]) == hosts[rail].end())
        findings_.push_back(cut_between(rails[rail], rails[other]));
    }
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

  const Membership& membership_;
  const Rails& rails_;
  result::Result& result_;
  std::vector<Finding> findings_;
};

/// More findings of one kind than this are announced as one.
constexpr size_t kMostLikeFindings = 2;
constexpr size_t kMostFindingsAnnounced = 10;

bool has_worked(const Finding& finding) {
  return finding.problem == Problem::slow || finding.problem == Problem::lossy ||
         finding.problem == Problem::differs;
}

/// "5 endpoints are slow: a, b, c, d, e", with the first one's advice.
Fault fault_of_many(std::span<const Finding* const> alike) {
  std::vector<std::string> names;
  for (const Finding* finding : alike)
    names.push_back(fmt::format("{}", fmt::join(finding->names, " - ")));
  const Finding& first = *alike.front();
  Fault fault = first.fault;
  fault.message = fmt::format(
      "{} {}: {}. For one, {}",
      first.kind == Part::a_switch ? format_count(alike.size()) + " switches"
                                   : format_count(alike.size(), name_of(first.kind)),
      first.problem == Problem::differs ? "differ" : fmt::format("are {}", name_of(first.problem)),
      list_names(names), first.fault.message);
  return fault;
}

void announce_findings(const std::vector<Finding>& findings, result::Result& result) {
  size_t announced = 0;
  const auto announce = [&](const Finding& finding, Fault fault) {
    // The first error is never left out, since it decides the status.
    const bool is_error = !has_worked(finding);
    if (++announced > kMostFindingsAnnounced && !(is_error && result.errors.empty())) return;
    fault.step = "mesh";
    if (fault.host.empty()) fault.host = finding.names.at(0);
    if (is_error) return result.add_error(std::move(fault));
    result.warn(fault.message + "; " + fault.remedy);
  };
  std::vector<std::vector<const Finding*>> groups;
  for (const Finding& finding : findings) {
    const auto like = std::ranges::find_if(groups, [&](const auto& group) {
      return finding.problem != Problem::lost && !finding.names.empty() &&
             group.front()->problem == finding.problem && group.front()->kind == finding.kind &&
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

void note_undecided(const Judgement& judgement, result::Result& result) {
  if (judgement.undecided == 0) return;
  result.set(result::kUndecidedFlows, judgement.undecided);
  result.warn(fmt::format(
      "{} looked slow, but the runs that were made cannot tell that from noise, so nobody is "
      "named for it; let the run go to its end on idle hosts, and give each flow more work",
      format_count(judgement.undecided, "flow")));
}

// A cable or a setting can bring a link up at half its width or speed.
void warn_of_odd_line_rates(result::Result& total) {
  const std::vector<result::PortResult>& ports = total.details.ports;
  for (const result::PortResult& port : ports) {
    const double own = port.link_bits_per_second;
    const auto faster = std::ranges::count_if(
        ports, [&](const auto& other) { return other.link_bits_per_second > own; });
    if (own == 0 || 2 * faster < std::ssize(ports)) continue;
    total.warn(
        fmt::format("{} has a line rate of {:g} Gb/s, and {} of the {} ports have more; if it "
                    "should be as fast, check its cable and its switch port",
                    port.device, own / 1e9, faster, ports.size()));
  }
}

/// "10.0 Gb/s against 94.1 Gb/s on mlx5_1:1", the best of its line rate.
std::string against_the_best(const result::PortResult& port, const result::Figure& figure,
                             std::span<const result::PortResult> ports) {
  const auto value_of = [&](const result::PortResult& one) {
    return figure.in(one.result).value_or(0);
  };
  const auto best = std::ranges::max_element(ports, {}, [&](const result::PortResult& other) {
    if (other.result.status != Status::ok ||
        other.link_bits_per_second != port.link_bits_per_second)
      return 0.0;
    return figure.is_time() ? 1 / value_of(other) : value_of(other);
  });
  return fmt::format("{}{} against {} on {}", figure.is_time() ? "p50 " : "",
                     figure_text(figure.unit, value_of(port)),
                     figure_text(figure.unit, value_of(*best)), best->device);
}

}  // namespace

std::vector<Finding> find_faults_of_the_setup(const Membership& membership, const Rails& rails,
                                              result::Result& result) {
  return SetupFindings(membership, rails, result).find();
}

void name_in_mesh(const Membership& membership, const Rails& rails, const Evidence& evidence,
                  const Judgement& judgement, const std::vector<bool>& is_suspect,
                  result::Result& result) {
  std::vector<Finding> findings = find_faults_of_the_setup(membership, rails, result);
  std::set<std::vector<std::string>> slow_by_line_rate;
  for (const Finding& finding : findings) {
    if (finding.problem == Problem::slow) slow_by_line_rate.insert(finding.names);
  }
  std::set<uint32_t> suspect_hosts;
  for (uint32_t endpoint = 0; endpoint < is_suspect.size(); ++endpoint) {
    if (is_suspect[endpoint]) suspect_hosts.insert(membership.host_of[endpoint]);
  }
  for (const Culprit& culprit : judgement.culprits) {
    Finding finding = describe(culprit, membership, rails, evidence);
    if (!is_suspect.empty() && culprit.is_an_end() &&
        !suspect_hosts.contains(membership.host_of[culprit.first])) {
      result.warn("among the partners, " + finding.fault.message);
    } else if (finding.problem != Problem::slow || !slow_by_line_rate.contains(finding.names)) {
      findings.push_back(std::move(finding));
    }
  }
  for (const uint32_t endpoint : judgement.need_more_qps) {
    result.warn(
        fmt::format("{} was slower than the others, and kept up with four times the QPs; see "
                    "whether its cable is longer, or its CPU slower",
                    membership.endpoints[endpoint].name));
  }
  std::stable_partition(findings.begin(), findings.end(), std::not_fn(has_worked));
  announce_findings(findings, result);
  for (Finding& finding : findings) finding.text = finding.fault.headline();
  result.details.culprits = std::move(findings);
  result.set(result::kClearedFlows, judgement.cleared.size());
  result.set(result::kUndecidedFlows, 0);
  result.set(result::kCollidedFlows, std::ranges::count(judgement.has_collided, true));
  if (judgement.noticeable > 0 && !evidence.rules.are_probes) {
    result.set(result::kNoticeableLoss, 1 - 1 / judgement.noticeable);
    result.set(result::kNoticeablePathLoss, 1 - 1 / judgement.noticeable_on_paths);
  }
  note_undecided(judgement, result);
}

void name_by_probes_and_counters(const Membership& membership,
                                 const std::map<uint32_t, agent::EventCounts>& events,
                                 Duration watched, result::Result& result) {
  constexpr uint64_t kProbesForALoss = 1000;
  const uint64_t lost = result.count(traffic::kLost);
  const uint64_t sent = lost + result.count(kMessages);
  if (result.details.culprits.empty() && lost > std::max<uint64_t>(sent / kProbesForALoss, 2)) {
    result.add_error(
        {.message =
             fmt::format("{} of {} probes were lost", format_count(lost), format_count(sent)),
         .cause = "no port or link loses more than the others, or there are too few to tell",
         .remedy = "run rdmascope doctor between two of the hosts, and with --duration",
         .step = "mesh",
         .host = host::name()});
  }
  using Kind = diagnosis::Trouble::Kind;
  std::vector<Finding> findings;
  for (const auto& [member, counts] : events) {
    const std::string& host = membership.members[member].host;
    for (const auto& [device, counted] : counts.by_port) {
      const std::string port = fmt::format("{}/{}", host, device);
      for (const diagnosis::Trouble& trouble :
           diagnosis::troubles_while_watching(counted.first, watched)) {
        const Problem problem = trouble.kind == Kind::flap    ? Problem::down
                                : trouble.kind == Kind::pause ? Problem::slow
                                                              : Problem::lossy;
        if (findings.empty() || findings.back().names[0] != port ||
            findings.back().problem != problem)
          findings.push_back({Part::endpoint, problem, {port}, trouble.fault_of(port, watched)});
        Finding& finding = findings.back();
        finding.fault.host = host;

        // Losses and pauses show at the ends of a bad path too.
        if (trouble.kind == Kind::flap || trouble.kind == Kind::damage) finding.hosts = {host};
      }
    }
  }
  announce_findings(findings, result);
  std::ranges::move(findings, std::back_inserter(result.details.culprits));
}

void name_among_ports(const Judgement& judgement, const result::Figure& figure,
                      result::Result& total) {
  const std::vector<result::PortResult>& ports = total.details.ports;
  const auto name = [&](const result::PortResult& port, Problem problem, const std::string& text) {
    total.details.culprits.push_back({Part::port, problem, {port.device}, {.message = text}});
  };
  const auto has_failed = [](const auto& port) { return port.result.status == Status::failed; };
  for (const result::PortResult& port : ports) {
    // If all failed, nothing shows that a port is to blame.
    if (!has_failed(port) || std::ranges::all_of(ports, has_failed)) continue;
    name(port, Problem::failed,
         fmt::format("{}{} failed: {}", port.device,
                     port.peer_device == port.device ? "" : " to " + port.peer_device,
                     port.result.errors.at(0).message));
  }
  for (const Culprit& culprit : judgement.culprits) {
    const result::PortResult& port = ports[culprit.first / 2];
    if (culprit.symptom == Symptom::loss)
      name(port, Problem::lossy,
           port.device + " is lossy: it lost packets each time that it ran, and others did not");
    if (culprit.symptom != Symptom::slowness) continue;
    name(port, Problem::slow,
         fmt::format("{} is slow: {}, and alone it did {:.1f} times worse than a good one",
                     port.device, against_the_best(port, figure, ports), culprit.slowdown));
  }
  for (const Flow flow : judgement.cleared) {
    const result::PortResult& port = ports[flow.from / 2];
    total.warn(
        fmt::format("{} had {}, but kept up when it ran alone; it may share a PCIe link, "
                    "memory or CPUs with another port",
                    port.device, against_the_best(port, figure, ports)));
  }
  // In so short a time the scheduler decides who is slow, and so nothing looks wrong.
  if (std::ranges::any_of(
          ports, [](const auto& port) { return port.result.elapsed_ns >= nanoseconds(100ms); }))
    note_undecided(judgement, total);
  warn_of_odd_line_rates(total);
}

}  // namespace rdmascope::judge
