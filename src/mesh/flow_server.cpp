#include "mesh/flow_server.h"

#include "datapath/protocol.h"
#include "diagnosis/explain.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/mesh_options.h"
#include "run/port_choice.h"

namespace rdmascope::mesh {
namespace {

constexpr size_t kMostServedFlows = size_t{4} * kMostAtOnce;
constexpr control::MessageLimits kFlowLimits{.bytes = 4 * kMiB};

ChosenPorts ports_of_flow(const Json& flow, const MemberPorts& ports) {
  if (!flow.contains("offer")) return {};
  const KeptPort* own = ports.find(flow.at("offer"));
  if (own == nullptr) throw datapath::protocol_error("it names a port that is not open");
  ChosenPorts chosen = chosen_from(candidate_from_json(flow.at("pair"), 1, 1), {own->offer()},
                                   {port_from_wire(flow.at("peer"))});
  chosen.kept = own;
  return chosen;
}

}  // namespace

void FlowServer::accept() {
  while (!closing_.is_raised()) {
    std::optional<control::AcceptedClient> client;
    try {
      const Stop stop(closing_);
      while (true) {
        client = source_.next(Deadline::after(1min), stop);
        flows_.remove_if([](const ServedFlow& flow) { return flow.has_ended.load(); });
        if (client) start(*client);
      }
    } catch (const std::exception&) {
      if (client && client->socket)
        control::refuse_client(std::move(client->socket), diagnosis::explain(current_fault()));
      std::this_thread::sleep_for(1ms);  // or it would spin while there is no descriptor
    }
  }
}

void FlowServer::start(control::AcceptedClient& client) {
  if (client.member_key != key_ || flows_.size() >= kMostServedFlows) {
    throw Error(control_fault({.message = "this port serves only the flows of one mesh",
                               .cause = "the client is of another job, or there are too many",
                               .remedy = "give each job its own --port"}));
  }
  auto channel =
      std::make_unique<control::Channel>(std::move(client.socket), "the client at " + client.name,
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

void FlowServer::serve(control::Channel& client, size_t position) {
  name_flow_thread();
  const Stop stop(closing_);
  const ChosenPorts ports = ports_of_flow(client.receive("flow", stop), context_.ports);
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
  run_as_server(client, client.receive("run", stop), settings, closing_);
}

}  // namespace rdmascope::mesh
