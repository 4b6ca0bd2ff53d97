#include "flow/examination.h"

#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"

namespace rdmascope {
namespace {

/// A failure is to take no more than 2 s beyond --timeout.
constexpr Duration kBriefPatience = 400ms;

/// A server keeps to what its operator has left it.
bool is_held_to_one_address(const verbs::PortOptions& given, const verbs::Port& port) {
  const auto bound = host::Address::parse(given.bind);
  return given.gid_index || (bound && port.has_address(*bound));
}

experiments::Bench make_bench(wire::Channel& channel, Side side, const PortOffer& own,
                              const verbs::Endpoint& endpoint,
                              std::shared_ptr<datapath::OpenDevice> device, const Json& parameters,
                              const verbs::PortOptions& given, const Stop& stop) {
  const bool is_held = side == Side::server && is_held_to_one_address(given, endpoint.port);
  return {channel,
          side,
          stop,
          std::move(device),
          endpoint,
          experiments::addresses_beside(
              own, is_held ? PortOffers() : offers_from({endpoint.port}, {}, {})),
          options::from_json<verbs::PathOptions>(parameters)};
}

std::function<bool(const PortOffer&)> allowed_targets(const wire::Channel& client,
                                                      const MayReach& may_reach,
                                                      const std::optional<PortOffer>& proven) {
  return [&client, may_reach, proven](const PortOffer& port) {
    return (proven && proven->is_at_address_of(port)) || may_send_unproven(client, may_reach, port);
  };
}

bool got_no_answer(const Fault& fault) {
  return fault.symptom == Symptom::no_answer || fault.symptom == Symptom::unresolved;
}

/// Soft-RoCE ends a QP whose packet the kernel refuses.
bool may_be_the_paths(const Fault& fault) {
  return got_no_answer(fault) ||
         (fault.symptom == Symptom::connection_ended && fault.call_kind == CallKind::polls);
}

void take_conclusion(const experiments::Conclusion& found, Fault& fault) {
  if (!found.fault) {
    if (got_no_answer(fault)) fault = fit_to_sound_path(std::move(fault), found);
    return;
  }
  // That packets have passed rules out more than the experiments could.
  if (diagnosis::has_passed_at_first(fault) && diagnosis::lists_candidates(*found.fault)) return;
  fault.cause = fmt::format("{}: {}", found.fault->message, found.fault->cause);
  fault.remedy = found.fault->remedy;
}

}  // namespace

Fault fit_to_sound_path(Fault fault, const experiments::Conclusion& found) {
  std::vector<diagnosis::Candidate> left{
      {"a link was down for a while", "the switches' logs"},
      {"the path loses packets under load", "the switches' drop counters, and a run with --rate"},
      {"one end's device or process stalled", "dmesg on both hosts"}};
  if (fault.call_kind != CallKind::polls)
    left.push_back({"only the messages of rdma_cm are lost", "a run with --join manual"});
  return diagnosis::with_candidates(std::move(fault), "the path works now: " + found.summary, left,
                                    true);
}

experiments::Bench bench_of(Session& session) {
  const verbs::Endpoint& endpoint = session.endpoint();
  std::shared_ptr<datapath::OpenDevice> device = session.kept_device();
  if (!device) device = std::make_shared<datapath::OpenDevice>(endpoint.port.device);
  const ChosenPorts& ports = session.ports();
  experiments::Bench bench = make_bench(
      session.channel(), session.side(), ports.own.value_or(PortOffer()), endpoint,
      std::move(device), session.result().parameters, session.common().port, session.stop());
  if (session.side() == Side::server) {
    bench.may_send = allowed_targets(session.channel(), session.peers()[0].may_reach,
                                     ports.is_proven ? ports.peer : std::nullopt);
  }
  return bench;
}

bool examine_after(RunResult& run, wire::Channel& server, const Interrupt& interrupt) {
  std::vector<Fault>& errors = run.result.errors;
  const auto& [own, peer] = std::tie(run.ports.own, run.ports.peer);
  if (std::ranges::none_of(errors, may_be_the_paths) || !own || !peer || server.failure() ||
      std::ranges::count(errors, kControlStep, &Fault::step) > 0 ||
      (own->fabric != verbs::Fabric::roce && own->fabric != verbs::Fabric::infiniband) ||
      std::ranges::count(errors, diagnosis::kDeafCause, &Fault::cause) > 0)
    return true;
  Stop stop(interrupt);
  server.watch(&stop);
  const Finally unwatch([&] { server.watch(nullptr); });
  try {
    const Json& parameters = run.result.parameters;
    const auto device = std::make_shared<datapath::OpenDevice>(own->device());
    const experiments::Bench bench = make_bench(
        server, Side::client, *own, own->endpoint_on(device->device(), run.ports.partition), device,
        parameters, {}, stop);
    server.send(
        ExamineWay{peer->port, peer->gid_index, run.ports.partition, options::to_json(bench.path)});
    const experiments::Conclusion found = experiments::examine(
        bench, {.first_label = parameters.value("flow_label", 0U), .patience = kBriefPatience});
    for (Fault& fault : errors) {
      if (may_be_the_paths(fault)) take_conclusion(found, fault);
    }
    return true;
  } catch (const Error& error) {
    // The faults keep their candidates. What keeps an end from its device is a fault of its own.
    Fault obstacle = diagnosis::explain(error.fault());
    obstacle.message = "no experiment could be run: " + obstacle.message;
    if (obstacle.error_number == ENOMEM) run.result.add_error(std::move(obstacle));
    return false;
  }
}

void serve_examination(wire::Channel& client, const ExamineWay& request,
                       const ServerSettings& settings, const Interrupt& interrupt) {
  Json parameters = options::to_json(options::from_json<verbs::PathOptions>(request.path));
  parameters.update(settings.local_parameters);
  Stop stop(interrupt);
  client.watch(&stop);
  const Finally unwatch([&] { client.watch(nullptr); });
  const auto watchdog = refuse_if_stuck(client, client.timeout() + 1s, interrupt, "server");
  const PortOffers offers = port_source(client, Side::server, parameters, stop).survey("").offers;
  const auto own = std::ranges::find_if(offers, [&](const PortOffer& offer) {
    return offer.port == request.port && offer.gid_index == request.gid_index;
  });
  if (own == offers.end()) throw protocol_error("it names a port that was not offered");
  const auto device = std::make_shared<datapath::OpenDevice>(own->device());
  experiments::Bench bench =
      make_bench(client, Side::server, *own, own->endpoint_on(device->device(), request.partition),
                 device, parameters, options::from_json<verbs::PortOptions>(parameters), stop);
  bench.may_send = allowed_targets(
      client, settings.may_reach,
      settings.last_choice != nullptr ? settings.last_choice->proven : std::nullopt);
  experiments::assist(bench);
}

}  // namespace rdmascope
