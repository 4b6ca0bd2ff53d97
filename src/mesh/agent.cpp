#include "mesh/agent.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fault_json.h"
#include "diagnosis/explain.h"
#include "host/facts.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/flow_bounds.h"
#include "mesh/flow_group.h"
#include "mesh/flow_report.h"
#include "mesh/mesh_options.h"
#include "mesh/offer.h"
#include "mesh/totals.h"
#include "result/format.h"

namespace rdmascope::mesh {
namespace {

enum class Order { unknown, point, round, count, end };
NLOHMANN_JSON_SERIALIZE_ENUM(Order, {{Order::unknown, nullptr},
                                     {Order::point, "point"},
                                     {Order::round, "round"},
                                     {Order::count, "count"},
                                     {Order::end, "bye"},
                                     {Order::end, "abort"}})

Error bad_order(std::string cause) {
  return Error(control_fault({.message = "could not follow the mesh's root",
                              .cause = std::move(cause),
                              .remedy = "use the same version of rdmascope on all hosts"}));
}

class Agent {
 public:
  Agent(control::Channel& root, const AgentSettings& settings, const Interrupt& interrupt)
      : root_(root), settings_(settings), stop_(interrupt) {
    root_.watch(&stop_);
  }
  ~Agent() { root_.watch(nullptr); }

  void make_offer(const Json& request) {
    Json answer{{"host", host::facts()}, {"boot_id", host::boot_id()}, {"offers", Json::array()}};
    const host::Watchdog watchdog = refuse_if_stuck(root_, root_.timeout(), stop_.interrupt(), "");
    try {
      const auto port = options::from_json<verbs::PortOptions>(settings_.server.local_parameters);
      offers_ = request.at("needs_device").get<bool>()
                    ? find_offers(port, request.at("devices"), root_.local_address())
                    : std::vector<Offer>(1);
      for (const Offer& offer : offers_) answer["offers"].push_back(offer.facts);
    } catch (const Error& error) {
      answer["fault"] = fault_to_wire(diagnosis::explain(error.fault()));
    }
    root_.send("offer", std::move(answer));
  }

  void follow_orders() {
    while (true) {
      const auto order = root_.receive_until(Deadline::after(1min), stop_);
      switch (order ? order->at("type").get<Order>() : Order::unknown) {
        case Order::point: begin_point(*order); break;
        case Order::round: run_round(order->at("flows")); break;
        case Order::count: root_.send("counters", {{"by_device", counters_moved()}}); break;
        case Order::end: return;
        case Order::unknown: break;
      }
    }
  }

 private:
  void begin_point(const Json& order) {
    benchmark_ = &flow_benchmark_named(order.at("benchmark").get<std::string>());
    parameters_ = options::replace_local(benchmark_->describe(), order.at("parameters"),
                                         settings_.server.local_parameters);
    validate(*benchmark_, parameters_);
    asked_for_ = figures_from_wire(order.value("figures", Json::array()));
    counters_before_ = read_counters();
  }

  std::map<std::string, host::Counters> read_counters() const {
    std::map<std::string, host::Counters> counters;
    for (const Offer& offer : offers_) {
      if (offer.device.empty()) continue;
      counters[offer.device] = host::read_port_counters(offer.facts["name"], offer.facts["port"]);
    }
    return counters;
  }

  Json counters_moved() {
    Json moved = Json::object();
    for (const auto& [device, now] : read_counters()) {
      moved[device] = host::moved(counters_before_[device], now);
    }
    return moved;
  }

  FlowOrder read_flow(const Json& flow, size_t position) const {
    const auto address = host::Address::parse(flow.at("address"));
    if (!address) throw bad_order("a flow's address is not numeric");
    FlowOrder order{parameters_, address->with_port(flow.at("port")), flow.at("device")};
    const Offer& own = offers_.at(flow.at("offer").get<size_t>());
    if (!own.device.empty()) order.parameters["device"] = own.device;
    if (!order.server_device.empty()) order.parameters["peer_device"] = order.server_device;
    if (!own.address.empty()) order.parameters["bind"] = own.address;

    // Each flow starts further along --cpus, or all would share its first CPU.
    const auto common = options::from_json<CommonOptions>(parameters_);
    if (host::CpuList cpus = common.pinned_cpus(); !cpus.empty()) {
      const auto first = static_cast<ptrdiff_t>(position * common.threads % cpus.size());
      std::rotate(cpus.begin(), cpus.begin() + first, cpus.end());
      order.parameters["cpus"] = fmt::format("{}", fmt::join(cpus, ","));
    }
    return order;
  }

  void admit(uint64_t flows) const {
    if (benchmark_ == nullptr) throw bad_order("it ordered a round before a benchmark");
    if (flows > kMostAtOnce * offers_.size()) throw bad_order("it ordered too many flows");
    if (!settings_.server.admit) return;
    Needs needs = benchmark_->needs(parameters_);
    for (uint64_t* need : {&needs.memory_bytes, &needs.connections, &needs.threads}) {
      if (__builtin_mul_overflow(*need, flows, need)) *need = UINT64_MAX;
    }
    settings_.server.admit(needs);
  }

  void run_round(const Json& flows) {
    admit(flows.size());
    std::vector<FlowOrder> orders;
    for (const Json& flow : flows) orders.push_back(read_flow(flow, orders.size()));
    Interrupt end_flows;
    const host::Watchdog watchdog =
        refuse_if_stuck(root_, timeout_of(parameters_), end_flows, "client");
    FlowGroup group(*benchmark_, std::move(orders), settings_, end_flows);
    try {
      group.await_ready(stop_);
      root_.send("ready");
      root_.receive("go", stop_);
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
    root_.send("report", {{"flows", std::move(flows)}, {"total", result::to_json(total)}});
  }

  control::Channel& root_;
  const AgentSettings& settings_;
  Stop stop_;
  std::vector<Offer> offers_;
  const Benchmark* benchmark_ = nullptr;
  Json parameters_;
  std::vector<result::Figure> asked_for_;
  std::map<std::string, host::Counters> counters_before_;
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
  try {
    if (settings.allowed.empty()) {
      throw Error(control_fault(
          {.message = "this server takes part in no mesh",
           .cause = "a mesh makes it reach other hosts, and its operator has allowed none",
           .remedy = "start it with: rdmascope serve --allow-mesh SUBNET"}));
    }
    Agent agent(root, settings, interrupt);
    agent.make_offer(request);
    agent.follow_orders();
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
