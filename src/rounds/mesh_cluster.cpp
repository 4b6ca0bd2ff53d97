#include "rounds/mesh_cluster.h"

#include "catalog/naming.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "diagnosis/suspicions.h"
#include "judge/findings.h"
#include "result/result.h"
#include "verbs/fabric_options.h"

namespace rdmascope {
namespace {

/// mpirun allows a second between its SIGTERM and its SIGKILL.
constexpr Duration kLastReportsTime = 600ms;

/// For each InfiniBand endpoint, the partition in which it meets the most others.
std::vector<std::optional<uint16_t>> partitions_for_probes(const Membership& membership,
                                                           std::optional<uint16_t> given_index) {
  const auto keys_of = [&](uint32_t endpoint) {
    const PortOffer& port = membership.offer_of(endpoint);
    std::vector<uint16_t> keys;
    if (port.fabric == verbs::Fabric::infiniband) keys = port.partition_keys;
    return keys;
  };
  std::map<uint16_t, size_t> full_members;
  for (uint32_t endpoint = 0; endpoint < membership.endpoints.size(); ++endpoint) {
    std::vector<uint16_t> keys = keys_of(endpoint);
    if (given_index) keys = {*given_index < keys.size() ? keys[*given_index] : uint16_t{0}};
    for (const uint16_t key : keys)
      full_members[verbs::partition_of(key)] += key > verbs::kFullMember ? 1 : 0;
  }
  std::vector<std::optional<uint16_t>> partitions(membership.endpoints.size());
  for (uint32_t endpoint = 0; endpoint < partitions.size(); ++endpoint) {
    std::vector<uint16_t> keys = keys_of(endpoint);
    std::erase_if(keys, [](uint16_t key) { return verbs::partition_of(key) == 0; });
    const auto best = std::ranges::max_element(
        keys, {}, [&](uint16_t key) { return full_members[verbs::partition_of(key)]; });
    if (best != keys.end()) partitions[endpoint] = verbs::partition_of(*best);
  }
  return partitions;
}

judge::Layout layout_of(const Membership& membership, const Rails& rails) {
  judge::Layout layout(membership.host_of);
  std::map<std::pair<verbs::Fabric, double>, uint32_t> classes;
  for (uint32_t number = 0; number < rails.rails.size(); ++number) {
    const std::vector<uint32_t>& rail = rails.rails[number];
    const std::pair kind(membership.offer_of(rail.front()).fabric,
                         membership.line_rate_of_rail(rail));
    const uint32_t speed_class = classes.emplace(kind, classes.size()).first->second;
    for (const uint32_t endpoint : rail) {
      layout.rail_of[endpoint] = number;
      layout.speed_class_of[endpoint] = speed_class;
    }
  }
  return layout;
}

Fault too_few_endpoints(size_t endpoints) {
  return {.message = fmt::format("a mesh needs two endpoints, and has {}", endpoints),
          .cause = "there are no more ranks or hosts, or the others take no part",
          .remedy = "start more ranks, or list more hosts"};
}

Fault no_flows(bool are_of_one_host) {
  if (are_of_one_host) {
    return {.message = "no two endpoints can reach each other",
            .cause = diagnosis::kDeafCause,
            .remedy = diagnosis::kDeafRemedy};
  }
  return {
      .message = "no two endpoints can reach each other",
      .cause =
          "their ports are of different link layers, or on networks that do not reach each other",
      .remedy =
          "run rdmascope doctor on one host with another as its PEER, or name other "
          "ports with --device"};
}

/// Warnings from many members. Those that differ only in their numbers make one line.
class LikeWarnings {
 public:
  void add(const std::string& text, const std::string& about) {
    const std::string key = without_numbers(text);
    const auto like = std::ranges::find(kinds_, key, &Kind::key);
    if (like != kinds_.end()) {
      like->names.push_back(about);
    } else if (kinds_.size() < kMostKinds) {
      kinds_.push_back({key, text, {about}});
    }
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> all;
    all.reserve(kinds_.size());
    for (const auto& [key, text, names] : kinds_) {
      all.push_back(names.front() + ": " + text);
      if (names.size() > 1)
        all.back() += ". Likewise " + list_names(std::span(names).subspan(1), 4);
    }
    return all;
  }

 private:
  static constexpr size_t kMostKinds = 20;

  struct Kind {
    std::string key;
    std::string text;  // the first one's
    std::vector<std::string> names;
  };

  std::vector<Kind> kinds_;
};

void describe_endpoints(const Membership& membership, const Rails& rails,
                        result::Details& details) {
  for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
    const Member& member = membership.member_of(index);
    details.endpoints.push_back({membership.endpoints[index].name, member.facts.name,
                                 membership.offer_of(index).port, membership.address_of(index),
                                 member.rank});
  }
  for (const std::vector<uint32_t>& rail : rails.rails) {
    for (const uint32_t endpoint : rail) details.endpoints[endpoint].rail = details.rails.size();
    details.rails.push_back({membership.name_of_rail(rail)});
  }
}

void add_matrix(std::vector<judge::Observation> first_runs, const result::Declaration& declared,
                Result& total) {
  // A screen of few endpoints runs a flow more than once.
  std::ranges::stable_sort(first_runs, {}, &judge::Observation::flow);
  const auto is_same_flow = [](const auto& one, const auto& other) {
    return one.flow == other.flow;
  };
  first_runs.erase(std::unique(first_runs.begin(), first_runs.end(), is_same_flow),
                   first_runs.end());
  result::Matrix matrix{declared.matrix_figure(), flow_figure(declared).better == Better::more};
  for (const auto& [flow, failed, cost, figure] : first_runs) {
    if (failed || figure > 0)
      matrix.cells.emplace_back(flow.from, flow.to, failed ? std::nullopt : std::optional(figure));
  }
  if (const size_t unknown = first_runs.size() - matrix.cells.size(); unknown > 0) {
    total.warn(fmt::format("{} measured no {}, so neither the matrix nor the verdict has them",
                           format_count(unknown, "flow"), matrix.figure));
  }
  total.details.matrix = std::move(matrix);
}

void add_faults_of_flows(const Membership& membership, Tally& tally, Result& total) {
  for (auto& [flow, fault] : tally.faults) {
    fault.message = fmt::format("{} to {}{}: {}", membership.endpoints[flow.from].name,
                                membership.endpoints[flow.to].name,
                                fault.count > 1 ? ", among others" : "", fault.message);
    const bool lacks_only = fault.kind == FaultKind::unsupported && total.steps.empty();
    if (!lacks_only) fault.kind = FaultKind::failed;
    total.add_error(std::move(fault));
  }
}

void add_state_of_members(const Membership& membership,
                          const std::map<uint32_t, agent::EventCounts>& events, Result& total) {
  for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
    Result about_host;
    diagnosis::warn_about_host(membership.facts_of(index), about_host);
    result::add_unlike_warnings(total, about_host.warnings);
  }
  LikeWarnings warnings;
  const bool all_worked = total.errors.empty();
  for (const auto& [member, counts] : events) {
    for (const auto& [device, counted] : counts.by_port) {
      const std::string port = membership.members[member].host + "/" + device;
      if (!counted.first.empty()) total.counters[port] = counted.first;
      for (const std::string& warning : counted.second) warnings.add(warning, port);
      if (!all_worked || !diagnosis::shows_link_down(counted.first)) continue;
      const std::string& host = membership.members[member].host;
      const Fault flap{.message = port + " lost its link during the run",
                       .cause = "its cable, its transceiver or its switch's port",
                       .remedy = fmt::format("see dmesg on {}, and the switch's log", host),
                       .step = "mesh",
                       .host = host};
      total.details.culprits.push_back(
          {result::Part::endpoint, result::Problem::down, {port}, flap});
      total.add_error(flap);
    }
  }
  for (const Member& member : membership.members) {
    for (const std::string& warning : member.warnings) warnings.add(warning, member.title());
  }
  for (const std::string& warning : warnings.lines()) total.warn(warning);
}

}  // namespace

options::Description rank_options() {
  options::Description local = options::describe<CommonOptions>();
  std::erase_if(local, [](const options::Option& option) {
    return !option.is_local || option.name == "peer-device";
  });
  return local;
}

MeshJob::MeshJob(Job job, const options::Settings& settings, const std::string& devices)
    : benchmark(job.benchmark),
      options(options::from_settings<result::MeshOptions>(settings)),
      points(std::move(job.points)) {
  options.take_defaults_of_pattern(settings);
  if (options.slow_factor <= 1)
    throw usage_error("--slow-factor must be over 1", "give a factor such as 1.5");
  const verbs::DeviceFilter trial(devices);
  const Json first = points.front();
  for (const options::Option& option : rank_options()) {
    if (option.name != "device" && first.contains(option.key()))
      local_parameters[option.key()] = first[option.key()];
  }
  const bool uses_devices = needs_port(*benchmark, first);
  const options::Description description = benchmark->describe();
  for (Json& point : points) {
    if (needs_port(*benchmark, point) != uses_devices)
      throw usage_error("a mesh takes one --transport", "run it once for each");
    point = options::replace_local(description, std::move(point));
  }
  if (!uses_devices && !devices.empty())
    throw usage_error("--device does not go with --transport tcp", "leave one of them out");
  root = {.timeout = timeout_of(first),
          .start_timeout = timeout_of(first),
          .request = {devices, uses_devices}};
}

MeshCluster::MeshCluster(const MeshJob& job, std::span<const judge::Expectation> expectations,
                         std::vector<Member> members, Progress& progress,
                         const Interrupt& interrupt)
    : job_(job),
      progress_(progress),
      interrupt_(interrupt),
      membership_(std::move(members), verbs::names_each_port(job.root.request.devices)),
      agents_(membership_.members, progress, interrupt) {
  course_.agents = &agents_;
  course_.options = job.options;
  course_.expectations = expectations;
  course_.time_to_report = kLastReportsTime;
}

void MeshCluster::begin(const Json& point) {
  point_ = point;
  events_.clear();
  Stop{interrupt_}.check();
  const Duration longest_wait = timeout_of(point) / 2;
  if (!std::exchange(has_opened_ports_, true)) {
    open_ports();
    find_rails(longest_wait);
  } else if (!course_.rails.is_sound()) {
    // What was cut off may be back, but a sweep must not wait long for it at each point.
    find_rails(std::min<Duration>(longest_wait, 2 * course_.rails.probe_wait));
  }
  agent::BeginPoint order{std::string(job_.benchmark->name), point};
  for (const judge::Expectation& expected : course_.expectations)
    order.figures.push_back(expected.figure());
  agents_.send_to_all(order);
}

// A port that stays shut is set aside.
void MeshCluster::open_ports() {
  progress_.begin("opening the ports");
  const auto path = options::from_json<verbs::PathOptions>(point_);
  const auto partitions = partitions_for_probes(membership_, path.pkey_index);
  // Over TCP an endpoint has no port to open.
  std::vector<std::vector<uint32_t>> with_ports(agents_.size());
  std::map<std::string, std::vector<std::string>> devices_of_host;
  for (uint32_t endpoint = 0; endpoint < membership_.endpoints.size(); ++endpoint) {
    const PortOffer& offer = membership_.offer_of(endpoint);
    if (offer.port.empty()) continue;
    with_ports[membership_.endpoints[endpoint].member].push_back(endpoint);
    result::add_once(devices_of_host[membership_.member_of(endpoint).survey.machine],
                     offer.device());
  }
  agent::OpenPorts order{
      .path = options::to_json(path),
      .probes = std::ranges::any_of(membership_.host_of, [](uint32_t host) { return host > 0; })};
  std::map<std::string, uint32_t> members_of_host;
  for (uint32_t member = 0; member < agents_.size(); ++member) {
    order.ports.clear();
    for (const uint32_t endpoint : with_ports[member])
      order.ports.emplace_back(membership_.offer_of(endpoint).number, partitions[endpoint]);
    order.place = members_of_host[agents_[member].survey.machine]++;
    order.devices = devices_of_host[agents_[member].survey.machine];
    agents_.send(member, order);
  }

  for (uint32_t index = 0; index < agents_.size(); ++index) {
    agents_.await<agent::PortsOpened>(index, [&](agent::PortsOpened answer) {
      Member& member = membership_.members[index];
      if (answer.port != 0) member.port = answer.port;
      member.key = answer.key;

      member.warnings = std::move(answer.warnings);
      for (size_t place = 0; const uint32_t endpoint : with_ports[index])
        membership_.endpoints[endpoint].opened = std::move(answer.ports.at(place++));
    });
  }
  membership_.set_unusable_aside();
  for (const MemberPort& endpoint : membership_.endpoints) {
    ports_.push_back(endpoint.offer);
    course_.agent_of.push_back(endpoint.member);
  }
}

void MeshCluster::find_rails(Duration longest_wait) {
  progress_.begin("finding the rails");
  course_.rails = discover_rails(ports_, std::bind_front(&MeshCluster::probe, this), longest_wait);
  course_.layout = layout_of(membership_, course_.rails);
}

void MeshCluster::recheck(const std::vector<Flow>& failed) {
  recheck_rails(course_.rails, ports_, failed, std::bind_front(&MeshCluster::probe, this));
}

std::vector<ProbeOutcome> MeshCluster::probe(const std::vector<PairToProbe>& pairs, Duration wait) {
  const agent::SendProbes blank{wire::make_challenge(), wait};
  std::map<uint32_t, agent::SendProbes> orders;
  for (size_t id = 0; id < pairs.size(); ++id) {
    const auto [one, other, ignores_routes] = pairs[id];
    if (membership_.member_of(one).absence || membership_.member_of(other).absence) continue;
    for (const auto& [own, peer] : {std::pair(one, other), std::pair(other, one)}) {
      orders.try_emplace(course_.agent_of[own], blank)
          .first->second.pairs.push_back({ports_[own].number, ports_[peer],
                                          membership_.endpoints[peer].opened.probe_number, id,
                                          ignores_routes});
    }
  }
  for (const auto& [member, order] : orders) agents_.send(member, order);

  std::vector<ProbeOutcome> outcomes(pairs.size());
  std::vector<uint8_t> ends_that_heard(pairs.size());
  for (const auto& entry : orders) {
    agents_.await<agent::ProbeFindings>(entry.first, [&](const agent::ProbeFindings& answer) {
      for (size_t index = 0; const agent::ProbeOrder& order : entry.second.pairs) {
        const agent::ProbeFinding& finding = answer.findings.at(index++);
        const auto [one, other, ignores_routes] = pairs[order.id];
        if (finding.fault)
          probe_faults_.emplace(course_.agent_of[one] == entry.first ? one : other, *finding.fault);
        if (!finding.heard_after) continue;
        ProbeOutcome& outcome = outcomes[order.id];
        outcome.took = std::max(outcome.took, *finding.heard_after);
        outcome.has_passed |= ++ends_that_heard[order.id] == 2 || finding.is_assumed;
      }
    });
  }
  // No datagram is to be under way beside the flows.
  for (const auto& entry : orders) agents_.send(entry.first, agent::SendProbes());
  return outcomes;
}

bool MeshCluster::can_carry(Flow flow) const {
  const PortOffer& from = ports_[flow.from];
  const PortOffer& to = ports_[flow.to];
  return from.host != to.host || from.port == to.port ||
         !(from.is_deaf_to_own_host || to.is_deaf_to_own_host) ||
         membership_.member_of(flow.from).survey.network !=
             membership_.member_of(flow.to).survey.network;
}

Fault MeshCluster::fault_of(Flow flow) const {
  for (const uint32_t endpoint : {flow.from, flow.to}) {
    if (const auto found = probe_faults_.find(endpoint); found != probe_faults_.end())
      return found->second;
  }
  return {.message = "no probe passed between the two ports",
          .cause = "no route leads from the one to the other, or a link is down",
          .remedy = "run rdmascope doctor on the one host, with the other as its PEER"};
}

agent::FlowOrder MeshCluster::order_for(Flow flow, bool /*is_rerun*/) const {
  const Member& server = membership_.member_of(flow.to);
  return {.addresses = membership_.control_addresses(flow.from, flow.to),
          .port = server.port,
          .key = server.key,

          .offer = ports_[flow.from].number,
          .peer = ports_[flow.to].port.empty() ? std::nullopt : std::optional(ports_[flow.to]),
          .is_inside_a_host = course_.layout.is_inside_a_host(flow)};
}

void MeshCluster::end_first_runs(const Tally& /*tally*/) {
  if (ports_.empty() || ports_.front().port.empty()) return;  // TCP has no counters.
  agents_.send_to_all(agent::CountEvents());
  for (uint32_t member = 0; member < agents_.size(); ++member) {
    agents_.await<agent::EventCounts>(
        member, [&](agent::EventCounts counts) { events_[member] = std::move(counts); });
  }
}

RunResult MeshCluster::conclude(Tally& tally) {
  Result total = tally.take_total();
  total.benchmark = result::kMeshName;
  const Json probed = std::exchange(total.parameters, {{"benchmark", job_.benchmark->name}});
  for (const Json& values : {options::to_json(job_.options), point_, probed})
    total.parameters.update(values);
  const size_t endpoints = membership_.endpoints.size();
  total.parameters.erase("loopback");
  const auto stays_inside = [&](const PortOffer& port) {
    return port.host == 0 && loops_back(port, ports_.front());
  };
  if (!ports_.empty() && std::ranges::all_of(ports_, stays_inside))
    total.settle(PathInForce{.loopback = true});
  total.set(result::kEndpoints, endpoints);
  describe_endpoints(membership_, course_.rails, total.details);
  add_matrix(tally.first_runs, *job_.benchmark->declared, total);
  judge::name_in_mesh(membership_, course_.rails, tally.judgement, total);
  add_faults_of_flows(membership_, tally, total);
  add_state_of_members(membership_, events_, total);

  std::optional<Fault>& failure = tally.failure;
  if (!failure && total.errors.empty() && tally.first_runs.empty())
    failure = endpoints < 2 ? too_few_endpoints(endpoints) : no_flows(tally.has_left_flows_out);
  if (!failure && tally.has_left_flows_out)
    total.warn(fmt::format("flows between two ports of one host were left out: {}",
                           diagnosis::kDeafCause));
  if (failure) {
    failure->step = "mesh";
    total.add_error(diagnosis::explain(*failure));
  }
  const auto takes_part = [&](const MemberPort& one) { return !agents_[one.member].absence; };
  return {.result = std::move(total),
          .ends_job = interrupt_.is_raised() ||
                      std::ranges::count_if(membership_.endpoints, takes_part) < 2};
}

}  // namespace rdmascope
