#include "agent/member.h"

#include "base/text.h"
#include "catalog/schemas.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "diagnosis/suspicions.h"
#include "ports/rails.h"
#include "ports/settings.h"
#include "result/result.h"

namespace rdmascope::agent {
namespace {

/// For a probe the kernel may wait a second for an ARP reply, which is no stuck driver.
constexpr Duration kShortestStuckCall = 1500ms;

// Never 0, which asks for no member.
uint64_t make_member_key() {
  return parse_plain<uint64_t>(wire::make_challenge().substr(0, 15), 16).value_or(0) + 1;
}

/// Bounds what a root can have a member send.
constexpr Duration kLongestProbing = 1min;

Fault unanswered_probe_fault(const KeptPort& port, const PortOffer& peer) {
  return diagnosis::explain(diagnosis::fit_to_path(
      {.message = "no probe passed between the two ports", .symptom = Symptom::no_answer},
      diagnosis::path_of(port.endpoint(), peer.address)));
}

/// A member's half of the probes that show which ports reach each other. Nothing in it waits.
class MemberProbes {
 public:
  explicit MemberProbes(const FlowContext& context) : context_(context) {}

  /// Gives what the other ends must send to; nothing if the tables alone must say for this port.
  std::optional<uint32_t> open(const PortOffer& own, std::optional<uint16_t> partition,
                               const OpenProbeSocket& open_socket) {
    if (!prober_) prober_.emplace(open_socket);
    // A firewall may drop UDP, which is all that iWARP could probe with, and let iWARP itself pass.
    if (own.fabric == verbs::Fabric::iwarp) return {};
    ProbeSocket* socket = sockets_[own.number] = prober_->socket_on(own, partition);
    return socket == nullptr ? std::nullopt : std::optional(socket->number());
  }

  void begin(const SendProbes& order) {
    if (order.pairs.empty()) return;
    if (!prober_ || order.pairs.size() > kMostProbesOfAPort * context_.ports.size())
      throw protocol_error("it asks for too many probes");
    for (const ProbeOrder& pair : order.pairs) {
      owners_.push_back(&context_.port(pair.offer));
      prober_->probes.push_back(probe_for(pair, order));
    }
    begun_ = Deadline::after(kLongestProbing);
    has_reported_ = false;
  }

  void end() {
    owners_.clear();
    if (prober_) prober_->probes.clear();
  }

  /// Gives the findings, once, when all are in. It goes on sending after that.
  std::optional<ProbeFindings> advance() {
    if (!prober_ || owners_.empty()) return {};
    prober_->advance();
    if (std::ranges::any_of(prober_->probes, &Probe::is_open) || std::exchange(has_reported_, true))
      return {};
    ProbeFindings all;
    std::set<const KeptPort*> explained;
    for (size_t index = 0; const Probe& probe : prober_->probes) {
      const KeptPort* own = owners_[index++];
      ProbeFinding& finding = all.findings.emplace_back();
      if (probe.heard) {
        finding = {probe.took, probe.socket == nullptr, {}, probe.routers};
      } else if (probe.socket != nullptr && explained.insert(own).second) {
        finding.fault = unanswered_probe_fault(*own, probe.peer);
      }
    }
    return all;
  }

  /// How long advance() can be left alone.
  Duration pause() const {
    const auto is_live = [](const Probe& probe) { return !probe.deadline.expired(); };
    if (!prober_ || owners_.empty() ||
        (has_reported_ && std::ranges::none_of(prober_->probes, is_live)))
      return 1min;
    // Most answers come at once, and a later one is in no hurry.
    return std::clamp<Duration>((kLongestProbing - begun_.remaining()) / 4, 2ms, 25ms);
  }

 private:
  // One that cannot be sent has no socket, and is over.
  Probe probe_for(const ProbeOrder& pair, const SendProbes& order) {
    const PortOffer& own = context_.port(pair.offer).offer();
    Probe unsent{.deadline = Deadline::after(0s)};
    if (own.fabric != pair.peer.fabric) return unsent;
    const bool goes_by_ip = own.fabric == verbs::Fabric::roce || own.fabric == verbs::Fabric::iwarp;
    host::Reach reach = host::Reach::on_link;
    bool is_allowed = true;
    if (goes_by_ip && own.address && pair.peer.address) {
      reach = host::reach_of({own.interface, *own.address}, *pair.peer.address);
      is_allowed = context_.settings.allowed.allows(*pair.peer.address);
    }
    const bool has_route = reach <= host::Reach::through_gateway;
    ProbeSocket* socket = sockets_[pair.offer];
    if (socket != nullptr && pair.peers_number && is_allowed &&
        (has_route || (reach == host::Reach::unrouted && pair.ignores_routes))) {
      const std::string secret = fmt::format("{:.16}{:016x}", order.secret, pair.id);
      return {Probe::Role::calls,
              socket,
              pair.peer,
              *pair.peers_number,
              secret,
              secret,
              Deadline::after(std::min(order.wait, kLongestProbing))};
    }
    // The flows then show whether the tables are right.
    if (has_route) unsent.heard.emplace();
    return unsent;
  }

  const FlowContext& context_;
  std::optional<Prober> prober_;
  std::map<uint32_t, ProbeSocket*> sockets_;  // by the offer's number
  std::vector<const KeptPort*> owners_;       // of each probe
  Deadline begun_ = Deadline::after(0s);
  bool has_reported_ = false;
};

class MemberAgent {
 public:
  MemberAgent(wire::Channel& root, const MemberSettings& settings, const Interrupt& interrupt)
      : root_(root), settings_(settings), stop_(interrupt), context_(settings) {
    root_.watch(&stop_);
  }
  ~MemberAgent() { root_.watch(nullptr); }

  void offer_ports(const AskForPorts& request) {
    survey_ = {.control_address = root_.local_address(),
               .machine = host::name() + host::boot_id(),
               .network = host::network_id()};
    std::optional<Fault> fault;
    try {
      if (request.needs_device) {
        watchdog_ = refuse_if_stuck(root_, std::max(root_.timeout(), kShortestStuckCall),
                                    stop_.interrupt(), "");
        auto given = options::from_json<verbs::PortOptions>(local_parameters());
        given.gid_rule = request.gid_rule;
        survey_.add_own_ports(given, request.devices);
      } else {
        survey_.offers.emplace_back();
      }
    } catch (const Error& error) {
      fault = diagnosis::explain(error.fault());
    }
    root_.send(PortsOffered{host::facts(), survey_, fault, settings_.identity});
  }

  void follow_orders() {
    while (true) {
      if (const auto findings = probes_.advance()) root_.send(*findings);
      const auto order = root_.receive_until(Deadline::after(probes_.pause()), stop_);
      if (!order) continue;
      probes_.end();
      if (order->is<OpenPorts>()) open(order->as<OpenPorts>());
      if (order->is<BeginPoint>()) begin_point(order->as<BeginPoint>());
      if (order->is<SendProbes>()) probes_.begin(order->as<SendProbes>());
      if (order->is<SendTraces>()) root_.send(trace(order->as<SendTraces>()));
      if (order->is<PrepareRound>()) run_round(order->as<PrepareRound>().flows);
      if (order->is<CountEvents>()) root_.send(count_events());
      if (order->is<Bye>() || order->is<wire::Abort>()) return;
    }
  }

 private:
  const Json& local_parameters() const { return settings_.server.local_parameters; }

  void open(const OpenPorts& order) {
    if (server_) throw protocol_error("it ordered the ports opened twice");
    const host::CpuList pinned =
        options::from_json<CommonOptions>(local_parameters()).pinned_cpus();
    std::vector<PortPair> shares;
    for (const auto& [number, partition] : order.ports)
      shares.push_back({survey_.offers.at(number).port});
    if (settings_.is_bound_by_launcher && pinned.empty() &&
        host::allowed_cpus().size() < shares.size())
      host::unbind_thread();
    assign_cpus(shares, pinned);
    const OpenProbeSocket open_socket =
        probe_sockets(options::from_json<verbs::PathOptions>(order.path), stop_);

    PortsOpened answer{.key = make_member_key()};
    const size_t usable = (pinned.empty() ? host::allowed_cpus() : pinned).size();
    if (std::string warning = too_few_cpus_warning(usable, shares.size()); !warning.empty())
      answer.warnings.push_back(std::move(warning));
    for (const auto& [number, partition] : order.ports) {
      const PortOffer& offer = survey_.offers[number];
      const host::CpuList& cpus = shares[answer.ports.size()].cpus;
      OpenedPort& opened = answer.ports.emplace_back();
      try {
        const host::Placement placement{pinned.empty() ? host::CpuList() : cpus, cpus};
        opened.facts = describe_with_settings(
            context_.ports.try_emplace(number, offer, placement, order.devices)
                .first->second.endpoint());
        const verbs::Port& port = context_.port(number).endpoint().port;
        opened.has_labels = port.is_roce() && !port.is_efa();
        if (order.probes) opened.probe_number = probes_.open(offer, partition, open_socket);
      } catch (const Error& error) {
        opened.fault = diagnosis::explain(error.fault());
      }
      if (host::numa_node_of(offer.device()) &&
          std::ranges::find_first_of(cpus, host::cpus_near(offer.device())) == cpus.end()) {
        answer.warnings.push_back(
            fmt::format("none of its CPUs is on the NUMA node of {}, which costs latency and "
                        "bandwidth; start it "
                        "with srun --cpu-bind none or mpirun --bind-to none, or widen --cpus",
                        offer.port));
      }
    }
    answer.port =
        server_.emplace(context_, settings_.open_flow_source(answer.key, order.place), answer.key)
            .port();
    root_.send(answer);
  }

  TracedPaths trace(const SendTraces& order) const {
    if (order.paths.size() > kMostProbesOfAPort * context_.ports.size())
      throw protocol_error("it asks for too many traces");
    std::vector<fabric::TraceOrder> orders;
    for (const auto& [offer, target, label, routers] : order.paths) {
      const PortOffer& own = context_.port(offer).offer();
      if (!own.address || !target || routers > fabric::kMostRouters)
        throw protocol_error("a trace has no path");
      const bool is_asked = order.with_first_hop;
      orders.push_back({{own.interface, *own.address},
                        *target,
                        label,
                        settings_.allowed.allows(*target) ? uint8_t{!is_asked} : routers,
                        routers});
    }
    const auto path = options::from_json<verbs::PathOptions>(parameters_);
    return {fabric::trace(orders, path.tos.value_or(0), stop_)};
  }

  /// Since the last call.
  EventCounts count_events() {
    EventCounts counts;
    const auto slowest = std::ranges::max_element(context_.ports, {}, [](const auto& entry) {
      return entry.second.endpoint().port.provider().counter_delay;
    });
    if (slowest != context_.ports.end()) await_fresh_counters(slowest->second.endpoint().port);
    for (auto& [number, port] : context_.ports) {
      host::Counters moved = port.begin_counting();
      result::Result suggested;
      diagnosis::report_counters(moved, "member", suggested);
      diagnosis::warn_about_unknown_counters(port.endpoint().port, *port.baseline().counters,
                                             "member", suggested);
      // An adapter's ethtool counters move by the dozen, and the root would keep them all.
      host::Counters troubles = diagnosis::troubles_among(moved);
      std::erase_if(moved,
                    [](const auto& counter) { return counter.first.starts_with("ethtool."); });
      moved.merge(troubles);
      counts.by_port[port.offer().port] = {moved, suggested.warnings};
    }
    return counts;
  }

  void begin_point(const BeginPoint& order) {
    // What moved after the last point's count belongs to its reruns.
    if (benchmark_ != nullptr) count_events();
    benchmark_ = &flow_benchmark_named(order.benchmark);
    parameters_ =
        options::replace_local(benchmark_->describe(), order.parameters, local_parameters());
    validate(*benchmark_, parameters_);
    needs_ = benchmark_->needs(parameters_);
    asked_for_ = order.figures;
  }

  void run_round(const std::vector<FlowOrder>& orders) {
    if (benchmark_ == nullptr) throw protocol_error("it ordered a round before a benchmark");
    if (orders.size() > result::kMostAtOnce * survey_.offers.size())
      throw protocol_error("it ordered too many flows");
    std::map<uint32_t, size_t> flows_of_port;
    std::vector<RunFlow> flows;
    flows.reserve(orders.size());
    Needs needs = needs_;
    for (const FlowOrder& order : orders) {
      Json parameters = parameters_;
      parameters.update(options::replace_local(benchmark_->describe(), order.changes));
      // A label alone changes nothing else.
      if (order.changes.size() > (order.changes.contains("flow_label") ? 1U : 0U)) {
        validate(*benchmark_, parameters);
        needs = std::ranges::max(needs, benchmark_->needs(parameters), {}, &Needs::connections);
      }
      flows.push_back(
          client_of(order, *benchmark_, parameters, flows_of_port[order.offer]++, context_));
    }
    const FlowContext::Admission admission(context_, needs, orders.size());
    follow_round(root_, flows, stop_, std::bind_front(&MemberAgent::report_of, this));
  }

  RoundReport report_of(const std::vector<RunResult>& runs) const {
    RoundReport report;
    result::Result& total = report.total.result;
    for (const RunResult& run : runs) {
      report.flows.push_back(report_of_flow(run.result, *benchmark_->declared, asked_for_));
      merge(total, run.result, *benchmark_->declared, result::Timing::at_once);
      result::add_unlike_warnings(total, run.result.warnings);
      for (const host::GpuFacts& gpu : gpus_in(run.result))
        total.details.gpus[gpu.host + "/" + gpu.port] = gpu;
      if (run.result.status != result::Status::ok) continue;
      for (const auto& [key, value] : run.result.parameters.items()) {
        if (parameters_.value(key, Json()) != value && !key.starts_with("flow_label"))
          total.parameters[key] = value;
      }
    }
    total.counters.clear();  // Each port's are counted once, for all its flows.
    return report;
  }

  wire::Channel& root_;
  const MemberSettings& settings_;
  Stop stop_;
  std::unique_ptr<const host::Watchdog> watchdog_;
  Survey survey_;
  FlowContext context_;
  MemberProbes probes_{context_};
  std::optional<FlowServer> server_;
  const Benchmark* benchmark_ = nullptr;
  Json parameters_;
  Needs needs_;
  std::vector<result::Figure> asked_for_;
};

/// Other members may still be collecting from this one's server, which ends when the agent does.
void await_bye(wire::Channel& root) {
  try {
    root.skip_to<Bye>(Deadline::after(1s));
  } catch (const Error&) {
    return;  // The root has gone.
  }
}

}  // namespace

std::string too_few_cpus_warning(size_t usable, size_t ports) {
  if (usable >= ports) return "";
  return fmt::format(
      "it may use only {} for its {} ports, so their flows take turns and read too low; give each "
      "port a CPU, with srun --cpus-per-task {} or mpirun --bind-to none",
      format_count(usable, "CPU"), ports, ports);
}

void serve_root(wire::Channel& root, const AskForPorts& request, const MemberSettings& settings,
                const Interrupt& interrupt) {
  std::optional<MemberAgent> agent;
  try {
    if (settings.allowed.empty()) {
      throw Error(control_fault(
          {.message = "this server takes part in no mesh",
           .cause = "a mesh makes it reach other hosts, and its operator has allowed none",
           .remedy = "start it with: rdmascope serve --allow-mesh SUBNET"}));
    }
    agent.emplace(root, settings, interrupt).offer_ports(request);
    agent->follow_orders();
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (fault.kind == FaultKind::stopped_by_peer) return await_bye(root);
    root.refuse(diagnosis::explain(fault));
    if (fault.kind == FaultKind::interrupted) await_bye(root);
    throw;
  }
  if (interrupt.is_raised()) await_bye(root);
}

}  // namespace rdmascope::agent
