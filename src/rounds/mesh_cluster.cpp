#include "rounds/mesh_cluster.h"

#include "benchmarks/bandwidth.h"
#include "benchmarks/latency.h"
#include "catalog/naming.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "diagnosis/suspicions.h"
#include "doctor/doctor.h"
#include "host/files.h"
#include "judge/findings.h"
#include "result/result.h"
#include "rounds/mesh_details.h"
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
  std::vector<uint32_t> maps_rails(layout.endpoints(), static_cast<uint32_t>(rails.rails.size()));
  for (const std::vector<uint32_t>& rail : rails.rails) {
    for (const uint32_t endpoint : rail) maps_rails[endpoint] = layout.rail_of[endpoint];
  }
  layout.map = fabric::Map(std::move(maps_rails));
  return layout;
}

/// The ports of a leaf have one place among their hosts' ports of that rail, and near addresses.
std::vector<uint32_t> nearness_of(const PortOffers& ports, const judge::Layout& layout) {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> on_host;
  std::vector<std::tuple<uint32_t, std::array<uint8_t, sizeof(ibv_gid)>, uint32_t>> order;
  for (uint32_t endpoint = 0; const PortOffer& port : ports) {
    const bool has_address = port.fabric == verbs::Fabric::roce && !port.subnet.empty();
    order.emplace_back(on_host[{port.host, layout.rail_of[endpoint]}]++,
                       std::to_array((has_address ? port.gid : ibv_gid{}).raw), endpoint);
    ++endpoint;
  }
  std::ranges::sort(order);
  std::vector<uint32_t> nearness(ports.size());
  for (uint32_t place = 0; place < order.size(); ++place)
    nearness[std::get<2>(order[place])] = place;
  return nearness;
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
      total.details.culprits.back().hosts = {host};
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
  if (!options.topology.empty()) {
    topology = fabric::Topology::parse(
        host::read_file(options.topology, "name a text file", 64 * kMiB, "the topology "),
        options.topology);
  }
  if (!options.suspects.empty()) suspects = host::read_hosts(options.suspects, 0, true);
  if (!suspects.empty() && !settings.contains("pattern")) options.pattern = Pattern::screen;
  if (options.slow_factor.value_or(2) <= 1)
    throw usage_error("--slow-factor must be over 1", "give a factor such as 1.5");
  if (const double least = options.min_ceiling.value_or(50); least <= 1 || least > 100)
    throw usage_error("--min-ceiling must be a percentage over 1", "give one such as 90%");
  if (options.min_ceiling && benchmark != &benchmarks::bandwidth::kBenchmark)
    throw usage_error("--min-ceiling goes only with --benchmark bandwidth", "leave it out");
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
          .request = {devices, uses_devices, false, first.value("gid_rule", "")}};
}

MeshCluster::MeshCluster(const MeshJob& job, std::span<const judge::Expectation> expectations,
                         std::vector<Member> members, Progress& progress,
                         const Interrupt& interrupt)
    : job_(job),
      progress_(progress),
      interrupt_(interrupt),
      membership_(std::move(members), verbs::names_each_port(job.root.request.devices) ||
                                          !job.root.request.gid_rule.empty()),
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
  const Duration longest_wait = std::min(
      timeout_of(point) / 2, job_.benchmark->examines_path ? kConclusiveSilence : Duration::max());
  if (!std::exchange(has_opened_ports_, true)) {
    open_ports();
    find_rails(longest_wait);
  } else if (!course_.rails.is_sound()) {
    // What was cut off may be back, but a sweep must not wait long for it at each point.
    find_rails(std::min<Duration>(longest_wait, 2 * course_.rails.probe_wait));
  }
  lay_out();
  set_rules();
  agent::BeginPoint order{std::string(job_.benchmark->name), point};
  for (const judge::Expectation& expected : course_.expectations)
    order.figures.push_back(expected.figure());
  agents_.send_to_all(order);
  watch_counters();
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

// Each point has a map of its own, since routes change.
void MeshCluster::lay_out() {
  judge::Layout& layout = course_.layout = layout_of(membership_, course_.rails);
  layout.nearness = nearness_of(ports_, layout);
  routers_.clear();
  unplaced_.clear();
  std::set<std::string> suspects;
  for (const host::ListedHost& suspect : job_.suspects)
    suspects.insert(lower_case(suspect.address.host));
  course_.is_suspect.assign(suspects.empty() ? 0 : ports_.size(), false);
  for (uint32_t endpoint = 0; endpoint < ports_.size(); ++endpoint) {
    const Member& member = membership_.member_of(endpoint);
    if (suspects.contains(lower_case(member.host))) course_.is_suspect[endpoint] = true;
    if (!job_.topology) continue;
    const std::string leaf =
        job_.topology->leaf_of(std::array{member.host, member.facts.name}, ports_[endpoint]);
    leaf.empty() ? unplaced_.push_back(membership_.endpoints[endpoint].name)
                 : layout.map.place(endpoint, leaf, *job_.topology);
  }
  layout.map.settle();
  if (!ports_.empty() && unplaced_.size() == ports_.size()) {
    throw usage_error("--topology has none of the mesh's ports, such as " + unplaced_.front(),
                      "write the hosts there as --hosts has them");
  }
  for (const Member& member : membership_.members) suspects.erase(lower_case(member.host));
  if (!suspects.empty())
    throw usage_error("--suspects names " + *suspects.begin() + ", which is not in the mesh",
                      "write it as the mesh does");
}

void MeshCluster::set_rules() {
  const auto any_port = [&](const auto& holds) { return std::ranges::any_of(ports_, holds); };
  const bool is_bandwidth = job_.benchmark == &benchmarks::bandwidth::kBenchmark;
  const bool are_probes = job_.benchmark->examines_path;
  const bool is_traffic =
      is_bandwidth || are_probes || job_.benchmark == &benchmarks::latency::kBenchmark;
  const bool is_screen = job_.options.pattern == Pattern::screen;
  const bool is_datagram = point_.value("qp_type", "") == "ud";
  // InfiniBand routes by the target alone, and rdma_cm chooses a label itself.
  const bool has_labels = is_traffic && point_.value("join", "") != "cm" &&
                          std::ranges::all_of(membership_.endpoints, [](const MemberPort& one) {
                            return one.opened.has_labels;
                          });
  const bool has_bond =
      is_bandwidth && any_port([](const PortOffer& port) { return port.cables > 1; });
  qps_ = point_.value("qps", has_bond ? 16U : 1U);
  // A screen is to name links, so there the QPs of a flow keep to one path.
  const bool spreads_qps = point_.contains("flow_label_step") ||
                           (qps_ > 1 && !point_.contains("flow_label") && (has_bond || !is_screen));
  course_.label = point_.value("flow_label", 0U);
  if (has_labels && course_.label == 0U) course_.label.reset();

  Json shape = point_;
  shape["benchmark"] = job_.benchmark->name;
  const bool is_large = point_.value("size", is_datagram ? kKiB : 64 * kKiB) >= 4 * kKiB;
  course_.rules = {
      .slow_factor = job_.options.slow_factor,
      // A screen sees few flows of each port, and one at half speed must not get by on a lucky one.
      .coarse_factor = is_screen ? 1.5 : 2,
      .share_links = is_bandwidth,
      .are_bulk = is_bandwidth && is_large && !point_.contains("rate") &&
                  !point_.value("op", "").ends_with("-add") && point_.value("op", "") != "cmp-swap",
      .direction = decode<result::MeshShape>(shape).direction(),
      // Soft-RoCE passes over the label of a datagram.
      .have_one_path = has_labels && !spreads_qps &&
                       !(is_datagram && any_port(std::mem_fn(&PortOffer::is_software))),
      .spreads_qps = spreads_qps,
      .figure = flow_figure(*job_.benchmark->declared),
      .loss_figure =
          (is_datagram || are_probes || point_.value("qp_type", "") == "uc" ? traffic::kLost
                                                                            : result::kLossEvents)
              .name,
      .least_share = any_port(std::mem_fn(&PortOffer::is_software))
                         ? 0
                         : job_.options.min_ceiling.value_or(0) / 100,
      .are_probes = are_probes};
  course_.can_experiment = is_traffic && !ports_.empty() && !ports_.front().port.empty() &&
                           !point_.value("keep_going", false);
  may_have_routers_.clear();
  for (const std::vector<uint32_t>& rail : course_.rails.rails) {
    may_have_routers_.push_back(std::ranges::any_of(rail, [&](uint32_t endpoint) {
      return ports_[endpoint].fabric == verbs::Fabric::roce &&
             ports_[endpoint].subnet != ports_[rail[0]].subnet;
    }));
  }
  course_.can_trace = std::ranges::count(may_have_routers_, true) > 0;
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
          .cause = ports_[flow.from].is_at_address_of(ports_[flow.to])
                       ? "both have the same address"
                       : "no route leads from the one to the other, or a link is down",

          .remedy = "run rdmascope doctor on the one host, with the other as its PEER"};
}

agent::FlowOrder MeshCluster::order_for(const Trial& trial) const {
  const Flow flow = trial.flow;
  Json changes = Json::object();
  const bool is_load = trial.purpose == Purpose::leaf_load;
  const bool has_more_qps = is_load || trial.purpose == Purpose::more_qps;
  if (!course_.label) changes["flow_label"] = trial.label;
  if (trial.label != 0 && (course_.rules.spreads_qps || has_more_qps))
    changes["flow_label_step"] = point_.value("flow_label_step", 1U);
  if (has_more_qps) changes["qps"] = is_load ? std::max<uint64_t>(qps_, 8) : 4 * qps_;
  // A leaf's load is to spread over its uplinks, and not to fill their queues.
  if (is_load && point_.contains("depth") && !point_.contains("batch") &&
      !point_.contains("signal_every"))
    changes["depth"] =
        std::max<uint64_t>(point_.value("depth", 0U) * qps_ / changes.value("qps", 1U), 1);
  if (trial.purpose == Purpose::small_packets && point_.value("qp_type", "") != "ud")
    changes["mtu"] = std::min(point_.value("mtu", 1024U), 1024U);
  const Member& server = membership_.member_of(flow.to);
  return {.addresses = membership_.control_addresses(flow.from, flow.to),
          .port = server.port,
          .key = server.key,

          .offer = ports_[flow.from].number,
          .peer = ports_[flow.to].port.empty() ? std::nullopt : std::optional(ports_[flow.to]),
          .is_inside_a_host = course_.layout.is_inside_a_host(flow),
          .changes = std::move(changes)};
}

void MeshCluster::count_events() {
  agents_.send_to_all(agent::CountEvents());
  for (uint32_t member = 0; member < agents_.size(); ++member) {
    agents_.await<agent::EventCounts>(
        member, [&](agent::EventCounts counts) { events_[member] = std::move(counts); });
  }
}

std::optional<Duration> MeshCluster::time_to_watch() const {
  if (!job_.benchmark->examines_path) return {};
  return options::from_json<doctor::Options>(point_).duration;
}

// The watch comes before the probes, whose losses it would count.
void MeshCluster::watch_counters() {
  const auto time = time_to_watch();
  if (!time) return;
  progress_.begin("watching the counters");
  count_events();
  Stop(interrupt_).sleep_until(Deadline::after(*time));
  count_events();
}

void MeshCluster::end_first_runs(Tally& /*tally*/) {
  // TCP has no counters, and beside probes they are those of other jobs.
  if (!ports_.empty() && !ports_.front().port.empty() && !course_.rules.are_probes) count_events();
}

RunResult MeshCluster::conclude(Tally& tally) {
  Result total = tally.take_total(job_.options.pattern == Pattern::screen);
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
  describe_mesh(membership_, course_.rails, tally, *job_.benchmark->declared, total);
  if (!unplaced_.empty() && unplaced_.size() < endpoints)
    total.warn(fmt::format("--topology puts {} on no switch", list_names(unplaced_, 4)));
  judge::name_in_mesh(membership_, course_.rails, tally.evidence, tally.judgement,
                      course_.is_suspect, total);
  add_faults_of_flows(membership_, tally, total);
  if (course_.rules.are_probes)
    judge::name_by_probes_and_counters(membership_, events_, time_to_watch().value_or(0s), total);
  add_state_of_members(membership_, events_, total);

  std::optional<Fault>& failure = tally.failure;
  if (!failure && total.errors.empty() && tally.evidence.runs.empty())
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
