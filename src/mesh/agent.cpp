#include "mesh/agent.h"

#include <algorithm>

#include "base/fault_json.h"
#include "base/text.h"
#include "diagnosis/explain.h"
#include "host/facts.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/flow_bounds.h"
#include "mesh/flow_group.h"
#include "mesh/flow_report.h"
#include "mesh/flow_server.h"
#include "mesh/mesh_options.h"
#include "mesh/prober.h"
#include "mesh/total_wire.h"
#include "mesh/totals.h"

namespace rdmascope::mesh {
namespace {

enum class Order { unknown, open, point, probe, round, count, end };
NLOHMANN_JSON_SERIALIZE_ENUM(Order, {{Order::unknown, nullptr},
                                     {Order::open, "open"},
                                     {Order::point, "point"},
                                     {Order::probe, "probe"},
                                     {Order::round, "round"},
                                     {Order::count, "count"},
                                     {Order::end, "bye"},
                                     {Order::end, "abort"}})

/// For a probe the kernel may wait a second for an ARP reply, which is no stuck driver.
constexpr Duration kShortestStuckCall = 1500ms;

Error bad_order(std::string cause) {
  return Error(control_fault({.message = "could not follow the mesh's root",
                              .cause = std::move(cause),
                              .remedy = "use the same version of rdmascope on all hosts"}));
}

// Never 0, which asks for no member.
uint64_t make_member_key() {
  return parse_plain<uint64_t>(control::make_challenge().substr(0, 15), 16).value_or(0) + 1;
}

class Agent {
 public:
  Agent(control::Channel& root, const AgentSettings& settings, const Interrupt& interrupt)
      : root_(root), settings_(settings), stop_(interrupt), context_(settings) {
    root_.watch(&stop_);
  }
  ~Agent() { root_.watch(nullptr); }

  void make_offer(const Json& request) {
    if (request.value("revision", 1U) != kRevision) throw bad_order("it is of another release");
    Json answer{{"revision", kRevision}, {"host", host::facts()}, {"boot_id", host::boot_id()}};
    if (const auto own = root_.local_address()) answer["address"] = own->host();
    try {
      if (request.at("needs_device").get<bool>()) {
        watchdog_ = refuse_if_stuck(root_, std::max(root_.timeout(), kShortestStuckCall),
                                    stop_.interrupt(), "");
        survey_ = survey_offers(options::from_json<verbs::PortOptions>(local_parameters()),
                                request.at("devices"), root_.local_address());
      } else {
        survey_.offers.emplace_back();
      }
      answer["survey"] = survey_.to_wire();
    } catch (const Error& error) {
      answer["fault"] = fault_to_wire(diagnosis::explain(error.fault()));
    }
    root_.send("offer", answer);
  }

  void follow_orders() {
    while (true) {
      if (auto findings = prober_.advance())
        root_.send("probed", {{"findings", std::move(*findings)}});
      const auto order = root_.receive_until(Deadline::after(prober_.pause()), stop_);
      if (!order) continue;
      prober_.end();
      switch (order->at("type").get<Order>()) {
        case Order::open: open(*order); break;
        case Order::point: begin_point(*order); break;
        case Order::probe: prober_.begin(*order); break;
        case Order::round: run_round(order->at("flows")); break;
        case Order::count:
          root_.send("counters", {{"by_device", context_.ports.take_counters()}});
          break;
        case Order::end: return;
        case Order::unknown: break;
      }
    }
  }

 private:
  const Json& local_parameters() const { return settings_.server.local_parameters; }

  void open(const Json& order) {
    if (server_) throw bad_order("it ordered the ports opened twice");
    std::vector<const Offer*> offers;
    for (const Json& port : order.at("ports"))
      offers.push_back(&survey_.offers.at(port.at("offer")));
    Json opened = context_.ports.open(
        offers, options::from_json<CommonOptions>(local_parameters()).pinned_cpus());
    for (size_t index = 0; index < offers.size() && order.at("probes").get<bool>(); ++index) {
      const KeptPort* port = context_.ports.find(offers[index]->number);
      if (port == nullptr) continue;
      const Json& partition = order["ports"][index].at("partition");
      const auto number = prober_.open(
          offers[index]->number, *port,
          partition.is_null() ? std::nullopt : std::optional(partition.get<uint16_t>()),
          options::from_json<verbs::PathOptions>(order.at("path")));
      if (number) opened[index]["probe_number"] = *number;
    }
    const uint64_t key = make_member_key();
    const FlowServer& server =
        server_.emplace(context_, settings_.open_flow_source(key, order.at("place")), key);
    root_.send("opened", {{"ports", std::move(opened)},
                          {"port", server.port()},
                          {"key", key},
                          {"needs_proof", !settings_.token.secret.empty()},
                          {"warnings", context_.ports.warnings()}});
  }

  void begin_point(const Json& order) {
    // What moved after the last point's count belongs to its later looks.
    if (benchmark_ != nullptr) context_.ports.take_counters();
    benchmark_ = &flow_benchmark_named(order.at("benchmark").get<std::string>());
    parameters_ =
        options::replace_local(benchmark_->describe(), order.at("parameters"), local_parameters());
    validate(*benchmark_, parameters_);
    needs_ = benchmark_->needs(parameters_);
    common_ = options::from_json<CommonOptions>(parameters_);
    asked_for_ = figures_from_wire(order.at("figures"));
  }

  /// `earlier` are the round's flows before this one.
  FlowOrder read_flow(const Json& flow, const std::vector<FlowOrder>& earlier) const {
    FlowOrder order{.parameters = parameters_,
                    .member_key = flow.at("key"),
                    .needs_proof = flow.at("needs_proof")};
    for (const Json& text : flow.at("addresses")) {
      const auto address = host::Address::parse(text);
      if (!address) throw bad_order("a flow's address is not numeric");
      order.addresses.push_back(address->with_port(flow.at("port")));
    }
    if (order.addresses.empty()) throw bad_order("a flow has no address");
    if (flow.contains("offer")) {
      order.own = context_.ports.find(flow["offer"]);
      if (order.own == nullptr) throw bad_order("a flow's port is not open");
      order.peer = port_from_wire(flow.at("peer"));
      order.peers_offer = flow.at("peers_offer");
      order.is_inside_a_host = flow.at("is_inside_a_host");
    }
    const auto position =
        static_cast<size_t>(std::ranges::count(earlier, order.own, &FlowOrder::own));
    pin_flow(order.parameters,
             order.own != nullptr ? order.own->placement().pinned : common_.pinned_cpus(),
             position * common_.threads);
    return order;
  }

  void run_round(const Json& flows) {
    if (benchmark_ == nullptr) throw bad_order("it ordered a round before a benchmark");
    if (flows.size() > kMostAtOnce * survey_.offers.size())
      throw bad_order("it ordered too many flows");
    const FlowContext::Admission admission(context_, needs_, flows.size());
    std::vector<FlowOrder> orders;
    for (const Json& flow : flows) orders.push_back(read_flow(flow, orders));
    Interrupt end_flows;
    FlowGroup group(*benchmark_, std::move(orders), context_, end_flows);
    try {
      group.await_ready(stop_);
      root_.send("ready", {{"failures", group.failures_of_set_up()}});
      if (root_.receive("go", stop_).at("is_called_off")) {
        group.take_results();
        return root_.send("started");
      }
      group.start();
      root_.send("started");
      group.await_finished(stop_);
      root_.receive("collect", stop_);
    } catch (const Error&) {
      // The flows name the signal that the process got. Without one, the group ends them itself.
      if (stop_.interrupt().is_raised()) end_flows.raise(stop_.interrupt().signal());
      if (!root_.failure()) report(group.take_results());
      throw;
    }
    report(group.take_results());
  }

  void report(const std::vector<result::Result>& results) {
    result::Result total;
    Json flows = Json::array();
    for (const result::Result& result : results) {
      add_concurrent(total, result, *benchmark_->declared);
      if (result.status == result::Status::ok) total.parameters = result.parameters;
      flows.push_back(FlowReport::of(result, *benchmark_->declared, asked_for_).to_wire());
    }
    root_.send("report",
               {{"flows", std::move(flows)}, {"total", total_to_wire(total, parameters_)}});
  }

  control::Channel& root_;
  const AgentSettings& settings_;
  Stop stop_;
  std::unique_ptr<const host::Watchdog> watchdog_;
  Survey survey_;
  FlowContext context_;
  Prober prober_{settings_.allowed, stop_};
  std::optional<FlowServer> server_;
  const Benchmark* benchmark_ = nullptr;
  Json parameters_;
  CommonOptions common_;
  Needs needs_;
  std::vector<result::Figure> asked_for_;
};

/// Other members may still be collecting from this one's server, which ends when the agent does.
void await_bye(control::Channel& root) {
  try {
    root.skip_to("bye", Deadline::after(1s));
  } catch (const Error&) {
    return;  // The root has gone.
  }
}

}  // namespace

void serve_root(control::Channel& root, const Json& request, const AgentSettings& settings,
                const Interrupt& interrupt) {
  std::optional<Agent> agent;
  try {
    if (settings.allowed.empty()) {
      throw Error(control_fault(
          {.message = "this server takes part in no mesh",
           .cause = "a mesh makes it reach other hosts, and its operator has allowed none",
           .remedy = "start it with: rdmascope serve --allow-mesh SUBNET"}));
    }
    agent.emplace(root, settings, interrupt).make_offer(request);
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

}  // namespace rdmascope::mesh
