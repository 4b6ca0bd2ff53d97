#include <fstream>

#include "agent/member.h"
#include "agent/server.h"
#include "benchmarks/list.h"
#include "diagnosis/explain.h"
#include "doctor/doctor.h"
#include "host/descriptor_passing.h"
#include "host/process.h"

namespace rdmascope::agent {
namespace {

class ClientSession {
 public:
  ClientSession(wire::AcceptedClient client, const ServerConfig& config,
                const UsageTable& usage_table, Usage& usage, Descriptor handover,
                const Interrupt& interrupt)
      : config_(config),
        usage_(usage),
        handover_(std::move(handover)),
        name_(client.name),
        client_(std::move(client.socket), "the client at " + name_, client.timeout,
                config.limits.for_messages(), interrupt),
        settings_{config.local_parameters,
                  [this, &usage_table](const Needs& needs) {
                    refuse_exposure(needs);
                    usage_table.claim(usage_, needs);
                  },
                  [this](const host::Address& address) { return config_.allowed.allows(address); },
                  benchmarks::all(), &last_choice_},
        stop_(interrupt) {
    settings_.benchmarks.push_back(&doctor::kBenchmark);
  }

  bool serve() {
    try {
      client_.send(wire::Welcome());
      while (serve_request(await_request())) continue;
    } catch (const std::exception&) {
      conclude(diagnosis::explain(current_fault()));
    }
    return went_well_;
  }

 private:
  wire::Message await_request() {
    const Duration idle = config_.limits.idle;
    usage_.release();
    usage_.overdue.set(Deadline::after(idle + config_.timeout));
    if (auto request = client_.receive_until(Deadline::after(idle), stop_)) return *request;
    Fault fault = over_limit("the server ended an idle session",
                             "no request came for " + format_duration(idle), "--max-idle");
    fault.remedy = "connect again, or start rdmascope serve with a higher --max-idle";
    throw Error(fault);
  }

  // Gives whether another may follow.
  bool serve_request(const wire::Message& request) {
    // It comes before the runs that it is for, and so does not count for --once.
    if (request.is<ListPairs>()) {
      limit_time();
      serve_port_pairs(client_, request.as<ListPairs>(), settings_, stop_.interrupt());
      return true;
    }
    const bool is_run = request.is<StartRun>();
    if (!is_run && !request.is<AskForPorts>()) {
      throw Error(control_fault(
          {.message = fmt::format("the server knows no request '{:.40}'", request.type),
           .cause = "the client is of another version",
           .remedy = kSameVersion}));
    }
    usage_.has_asked = true;
    limit_time();
    is_busy_ = true;
    if (is_run) {
      log_result(run_as_server(client_, request.as<StartRun>(), settings_, stop_.interrupt()));
    } else {
      join_mesh(request.as<AskForPorts>());
      config_.log(name_ + ": mesh ended");
    }
    is_busy_ = false;
    return is_run;
  }

  void join_mesh(const AskForPorts& request) {
    const auto next_client = [this](Deadline deadline, const Stop& stop) {
      std::string note;
      Descriptor socket;
      if (stop.wait_for(handover_.get(), deadline))
        socket = host::receive_descriptor(handover_, note);
      if (!socket) return std::optional<wire::AcceptedClient>();
      const auto [name, timeout] = decode<HandedOver>(Json::parse(note));
      return std::optional(
          wire::AcceptedClient{std::move(socket), name, timeout, usage_.member_key});
    };
    const auto open_flow_source = [&](uint64_t key, uint32_t /*place*/) {
      usage_.member_key = key;
      return FlowSource{0, next_client};
    };
    serve_root(client_, request, {settings_, config_.token, config_.allowed, open_flow_source},
               stop_.interrupt());
  }

  // An implicit region spans the whole process, the token included, and so does its remote key.
  void refuse_exposure(const Needs& needs) const {
    if (config_.limits.allows_implicit_odp || !needs.exposes_all_memory) return;
    throw Error(
        {.message = "the server refused --odp implicit",
         .cause = "with a one-sided operation it opens all of the session's memory",
         .remedy = "use --odp explicit, or start rdmascope serve with --allow-implicit-odp"});
  }

  void limit_time() {
    const Duration time = config_.limits.time;
    usage_.overdue.set(Deadline::after(time + config_.timeout));
    client_.stop_run_at(
        Deadline::after(time),
        over_limit("the server stopped the run", "it passed the limit of " + format_duration(time),
                   "--max-time"));
  }

  void log_result(const ServedRun& served) {
    const result::Result& result = served.result;
    std::string verdict(name_of(result.status));
    if (result.errors.empty() && served.client.status != result::Status::ok) {
      verdict = fmt::format("{} on the client: {:.200}", name_of(served.client.status),
                            served.client.reason);
    }
    config_.log(fmt::format("{}: {} {}", name_, result.benchmark.empty() ? "run" : result.benchmark,
                            verdict));
    for (const Fault& fault : result.errors) config_.log_fault(fault);
    if (result.status != result::Status::ok) went_well_ = false;
  }

  void conclude(Fault fault) {
    if (fault.kind == FaultKind::interrupted)
      fault = control_fault(stopped_server_fault({.cause = fault.cause}));
    client_.refuse(fault);
    // Hanging up between requests is how a client leaves.
    if (!is_busy_ && fault.call_kind == CallKind::receives) return;
    config_.log(fmt::format("{}: {}: {}", name_, fault.message, fault.cause));
    if (is_busy_) went_well_ = false;
  }

  const ServerConfig& config_;
  Usage& usage_;
  Descriptor handover_;
  std::string name_;
  wire::Channel client_;
  LastChoice last_choice_;
  ServerSettings settings_;
  Stop stop_;
  bool is_busy_ = false;
  bool went_well_ = true;
};

}  // namespace

bool serve_client(wire::AcceptedClient client, const ServerConfig& config,
                  const UsageTable& usage_table, Usage& usage, Descriptor handover) {
  const Interrupt& interrupt = host::catch_interruptions();
  // Should memory run out after all, the kernel ends this process before any other.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  return ClientSession(std::move(client), config, usage_table, usage, std::move(handover),
                       interrupt)
      .serve();
}

}  // namespace rdmascope::agent
