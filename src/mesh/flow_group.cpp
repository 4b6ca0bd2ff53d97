#include "mesh/flow_group.h"

#include <csignal>

#include "base/fault_json.h"
#include "control/dial.h"
#include "diagnosis/explain.h"
#include "run/long_run.h"
#include "run/port_choice.h"
#include "run/servers.h"

namespace rdmascope::mesh {
namespace {

// Only InfiniBand leaves something to settle: a partition, and whether IPoIB joins the two.
datapath::PortCandidate pair_of(const FlowOrder& order) {
  if (order.peer.fabric != verbs::Fabric::infiniband) return {};
  const auto fitting = datapath::rank_pairs(
      {order.own->offer()}, {order.peer},
      {.is_one_host = order.is_inside_a_host,
       .partition_index = options::from_json<verbs::PathOptions>(order.parameters).pkey_index});
  if (!fitting.empty()) return fitting.front();
  throw Error({.message = "the two ports share no partition",
               .cause = "no key is in both their tables, with one of them a full member",
               .remedy = "compare rdmascope devices on both hosts, and leave out --pkey-index"});
}

}  // namespace

FlowGroup::FlowGroup(const Benchmark& benchmark, std::vector<FlowOrder> orders,
                     const FlowContext& context, Interrupt& interrupt)
    : benchmark_(benchmark),
      orders_(std::move(orders)),
      context_(context),
      interrupt_(interrupt),
      results_(orders_.size()),
      set_up_faults_(orders_.size()) {
  for (size_t index = 0; index < orders_.size(); ++index)
    threads_.emplace_back([this, index](const std::stop_token& joined) { run(index, joined); });
}

void FlowGroup::run(size_t index, const std::stop_token& joined) {
  name_flow_thread();
  bool was_ready = false;
  try {
    // Joining a flow that still runs ends them all.
    const std::stop_callback end_flows(joined, [this] { interrupt_.raise(SIGTERM); });
    const Stop stop(interrupt_);
    results_[index] = measure(orders_[index], stop, [&] {
      was_ready = true;
      increment(ready_);
      // The root's heartbeat bounds this: when it ends, the agent interrupts its flows.
      while (!stop.wait_for(started_.get(), Deadline::after(1min))) continue;
    });
  } catch (const std::exception&) {
    Fault fault = current_fault();
    fault.side = "client";
    if (fault.step.empty()) fault = control_fault(fault);
    results_[index].add_error(diagnosis::explain(std::move(fault)));
  }
  if (!was_ready) {
    if (!results_[index].errors.empty()) set_up_faults_[index] = results_[index].errors.front();
    increment(ready_);
  }
  increment(finished_);
}

Descriptor FlowGroup::dial_server(const FlowOrder& order, Duration timeout,
                                  const Stop& stop) const {
  const AllowList& allowed = context_.settings.allowed;
  std::vector<host::Address> addresses = order.addresses;
  std::erase_if(addresses, [&](const host::Address& one) { return !allowed.allows(one); });
  if (addresses.empty()) {
    throw Error({.message = "this server may not reach " + order.addresses.front().host(),
                 .cause = "its operator says that " + allowed.describe(),
                 .remedy = "add that host to: rdmascope serve --allow-mesh LIST"});
  }
  const host::HostAndPort name{addresses.front().host(), addresses.front().port()};
  try {
    return control::Dial(name, std::move(addresses), Deadline::after(timeout),
                         control::Dial::Tries::once)
        .wait(stop);
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.call_kind != CallKind::connects || fault.error_number == EMFILE) throw;
    fault.message = "could not reach the other member at " + name.text();
    fault.cause = "a firewall is in the way, there is no route between the two, or it has ended";
    fault.remedy = fmt::format("let the hosts reach each other's TCP port {}", name.port);
    throw Error(fault);
  }
}

result::Result FlowGroup::measure(const FlowOrder& order, const Stop& stop,
                                  std::function<void()> start_barrier) const {
  ChosenPorts ports;
  Json flow;
  if (order.own != nullptr) {
    const datapath::PortCandidate pair = pair_of(order);
    ports = chosen_from(pair, {order.own->offer()}, {order.peer});
    ports.kept = order.own;
    flow = {{"offer", order.peers_offer},
            {"peer", port_to_wire(order.own->offer())},
            {"pair", candidate_to_json(pair)}};
  }
  const Duration timeout = timeout_of(order.parameters);
  const auto attempt = [&](const Json& point, RunContext context, bool follows_failure) {
    try {
      control::Channel server(dial_server(order, follows_failure ? kRedialTime : timeout, stop),
                              "the server at " + order.addresses.front().text(), timeout,
                              control::kResultLimits, interrupt_, context_.reader);
      control::flow_handshake(server, context_.settings.token, order.needs_proof, order.member_key,
                              stop);
      server.send_ahead("flow", flow);
      return run_as_client(benchmark_, point, {&server}, std::move(context));
    } catch (const Error& error) {
      if (!follows_failure) throw;
      return never_started(benchmark_, point, error.fault());
    }
  };
  Progress unseen;
  return measure_long_run(benchmark_, order.parameters,
                          {interrupt_, unseen, std::move(start_barrier), &ports}, attempt)
      .result;
}

Json FlowGroup::failures_of_set_up() const {
  Json failures = Json::array();
  for (size_t index = 0; index < set_up_faults_.size(); ++index) {
    if (const auto& fault = set_up_faults_[index])
      failures.push_back({{"flow", index}, {"fault", fault_to_wire(*fault)}});
  }
  return failures;
}

void FlowGroup::increment(std::atomic<size_t>& count) {
  ++count;
  raise_event(counted_.get());
}

void FlowGroup::await(const std::atomic<size_t>& count, const Stop& stop) {
  // Each flow has deadlines of its own.
  for (clear_event(counted_.get()); count < orders_.size(); clear_event(counted_.get()))
    stop.wait_for(counted_.get(), Deadline::after(1min));
}

}  // namespace rdmascope::mesh
