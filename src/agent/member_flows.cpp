#include "agent/member_flows.h"

#include <fmt/ranges.h>

#include "agent/server.h"
#include "catalog/schemas.h"
#include "diagnosis/explain.h"
#include "flow/monitor.h"
#include "wire/socket.h"

namespace rdmascope::agent {
namespace {

constexpr size_t kMostServedFlows = size_t{4} * result::kMostAtOnce;
constexpr wire::MessageLimits kFlowLimits{.bytes = 4 * kMiB};

/// Over TCP it has no `client`.
struct FlowPorts {
  std::optional<PortOffer> client;
  uint32_t servers_offer = 0;
  PortCandidate pair;
  MESSAGE("flow", client, servers_offer, pair)
};

/// Gives a flow `cpus` as its --cpus, from the one at `first` on, so that not all share one.
void pin_flow(Json& parameters, host::CpuList cpus, size_t first) {
  if (cpus.empty()) return;
  std::rotate(cpus.begin(), cpus.begin() + static_cast<ptrdiff_t>(first % cpus.size()), cpus.end());
  parameters["cpus"] = fmt::format("{}", fmt::join(cpus, ","));
}

ChosenPorts ports_of_flow(const KeptPort& own, const PortOffer& peer, const PortCandidate& pair) {
  ChosenPorts chosen = chosen_from(pair, {own.offer()}, {peer});
  chosen.kept = &own;
  return chosen;
}

// Only InfiniBand leaves something to settle: a partition, and whether IPoIB joins the two.
PortCandidate pair_of(const PortOffer& own, const PortOffer& peer, bool is_one_host,
                      const Json& parameters) {
  if (peer.fabric != verbs::Fabric::infiniband) return {};
  const auto fitting = rank_pairs(
      {own}, {peer},
      {.is_one_host = is_one_host,
       .partition_index = options::from_json<verbs::PathOptions>(parameters).pkey_index});
  if (!fitting.empty()) return fitting.front();
  throw Error({.message = "the two ports share no partition",
               .cause = "no key is in both their tables, with one of them a full member",
               .remedy = "compare rdmascope devices on both hosts, and leave out --pkey-index"});
}

Descriptor dial_server(std::vector<host::Address> addresses, const AllowList& allowed,
                       Duration timeout, const Stop& stop) {
  const std::string first = addresses.front().host();
  std::erase_if(addresses, [&](const host::Address& one) { return !allowed.allows(one); });
  if (addresses.empty()) {
    throw Error({.message = "this server may not reach " + first,
                 .cause = "its operator says that " + allowed.describe(),
                 .remedy = "add that host to: rdmascope serve --allow-mesh LIST"});
  }
  const host::HostAndPort name{addresses.front().host(), addresses.front().port()};
  try {
    return wire::Dial(name, std::move(addresses), Deadline::after(timeout), wire::Dial::Tries::once)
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

}  // namespace

const KeptPort& FlowContext::port(uint32_t number) const {
  const auto found = ports.find(number);
  if (found == ports.end()) throw protocol_error("it names a port that is not open");
  return found->second;
}

RunFlow client_of(const FlowOrder& order, const Benchmark& benchmark, Json parameters,
                  size_t flows_before, const FlowContext& context) {
  std::vector<host::Address> addresses;
  for (const std::string& text : order.addresses) {
    const auto address = host::Address::parse(text);
    if (!address) throw protocol_error("a flow's address is not numeric");
    addresses.push_back(address->with_port(order.port));
  }
  if (addresses.empty()) throw protocol_error("a flow has no address");
  const KeptPort* own = order.peer ? &context.port(order.offer) : nullptr;
  const auto common = options::from_json<CommonOptions>(parameters);
  pin_flow(parameters, own != nullptr ? own->placement().pinned : common.pinned_cpus(),
           flows_before * common.threads);

  return [&, own, addresses, parameters = std::move(parameters), timeout = common.timeout](
             const Interrupt& interrupt, std::function<void()> start_barrier) {
    ChosenPorts ports;
    FlowPorts told;
    if (own != nullptr && order.peer) {
      told = {own->offer(), order.peer->number,
              pair_of(own->offer(), *order.peer, order.is_inside_a_host, parameters)};
      ports = ports_of_flow(*own, *order.peer, told.pair);
      ports.is_loopback = order.is_inside_a_host && loops_back(own->offer(), *order.peer);
    }
    const Stop stop(interrupt);
    const auto attempt = [&](const Json& point, RunContext run, bool follows_failure) {
      try {
        wire::Channel server(dial_server(addresses, context.settings.allowed,
                                         follows_failure ? kRedialTime : timeout, stop),
                             "the server at " + addresses.front().text(), timeout,
                             wire::kResultLimits, interrupt, context.reader);
        wire::ClientHandshake(server, context.settings.token, order.key).finish(stop);
        server.send_ahead(told);
        return run_as_client(benchmark, point, {&server}, std::move(run));
      } catch (const Error& error) {
        if (!follows_failure) throw;
        return never_started(benchmark, point, error.fault());
      }
    };
    Progress unseen;
    return measure_long_run(benchmark, parameters,
                            {interrupt, unseen, std::move(start_barrier), &ports}, attempt);
  };
}

void FlowServer::accept() {
  while (!closing_.is_raised()) {
    std::optional<wire::AcceptedClient> client;
    try {
      const Stop stop(closing_);
      while (true) {
        client = source_.next(Deadline::after(1min), stop);
        flows_.remove_if([](const ServedFlow& flow) { return flow.has_ended.load(); });
        if (client) start(*client);
      }
    } catch (const std::exception&) {
      if (client && client->socket)
        wire::refuse_client(std::move(client->socket), diagnosis::explain(current_fault()));
      std::this_thread::sleep_for(1ms);  // or it would spin while there is no descriptor
    }
  }
}

void FlowServer::start(wire::AcceptedClient& client) {
  if (client.member_key != key_ || flows_.size() >= kMostServedFlows) {
    throw Error(control_fault({.message = "this port serves only the flows of one mesh",
                               .cause = "the client is of another job, or there are too many",
                               .remedy = "give each job its own --port"}));
  }
  auto channel =
      std::make_unique<wire::Channel>(std::move(client.socket), "the client at " + client.name,
                                      client.timeout, kFlowLimits, closing_, context_.reader);
  std::list<ServedFlow> started(1);
  ServedFlow& flow = started.front();
  flow.thread =
      std::jthread([this, &flow, position = flows_.size(), channel = std::move(channel)]() mutable {
        try {
          serve(*channel, position);
        } catch (const std::exception&) {
          channel->refuse(control_fault(diagnosis::explain(current_fault())));
        }
        channel.reset();
        flow.has_ended = true;
      });
  flows_.splice(flows_.end(), started);
}

void FlowServer::serve(wire::Channel& client, size_t position) {
  name_flow_thread();
  const Stop stop(closing_);
  const auto told = client.receive<FlowPorts>(stop);
  const ChosenPorts ports =
      told.client ? ports_of_flow(context_.port(told.servers_offer), *told.client, told.pair)
                  : ChosenPorts();
  std::optional<FlowContext::Admission> admission;
  ServerSettings settings = context_.settings.server;
  settings.admit = [&](const Needs& needs) { admission.emplace(context_, needs, 1); };
  settings.benchmarks = flow_benchmarks();
  settings.flow_ports = &ports;
  // The port's clients count their CPUs from the first, so its servers do from the last.
  if (ports.kept != nullptr) {
    const host::CpuList& pinned = ports.kept->placement().pinned;
    pin_flow(settings.local_parameters, {pinned.rbegin(), pinned.rend()}, position);
  }
  run_as_server(client, client.receive<StartRun>(stop), settings, closing_);
}

}  // namespace rdmascope::agent
