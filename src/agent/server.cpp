#include "agent/server.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "agent/member.h"
#include "base/text.h"
#include "benchmarks/list.h"
#include "diagnosis/explain.h"
#include "doctor/doctor.h"
#include "flow/examination.h"
#include "host/limits.h"
#include "host/network.h"
#include "host/process.h"
#include "wire/socket.h"

namespace rdmascope::agent {
namespace {

/// What goes with the socket of such a client.
struct HandedOver {
  std::string name;
  Duration timeout{};
  FIELDS(name, timeout)
};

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
                    if (!config_.limits.allows_implicit_odp)
                      refuse_exposure(needs, "rdmascope serve");
                    usage_table.claim(usage_, needs);
                  },
                  [this](const host::Address& address) { return config_.allowed.allows(address); },
                  benchmarks::all(), &last_choice_},
        stop_(interrupt) {
    settings_.benchmarks.push_back(&doctor::kBenchmark);
    settings_.occupy = std::bind_front(&UsageTable::occupy, &usage_table, std::ref(usage));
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
    if (request.is<ExamineWay>()) {
      limit_time();
      serve_examination(client_, request.as<ExamineWay>(), settings_, stop_.interrupt());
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
    serve_root(client_, request,
               {settings_, config_.token, config_.allowed, open_flow_source, config_.identity},
               stop_.interrupt());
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

// A client's next session may arrive a moment before the process of its last one has ended.
constexpr Duration kWaitForFreeSession = 500ms;
constexpr Duration kTimeToReport = 1500ms;

/// All that a session's process does: it ends the handshake and serves the requests until the
/// client leaves. Gives whether they all went well. As a mesh's member it takes the clients of its
/// flows from `handover`, so that they need no port but the server's, and no process of their own.
bool serve_client(wire::AcceptedClient client, const ServerConfig& config,
                  const UsageTable& usage_table, Usage& usage, Descriptor handover) {
  const Interrupt& interrupt = host::catch_interruptions();
  // Should memory run out after all, the kernel ends this process before any other.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  return ClientSession(std::move(client), config, usage_table, usage, std::move(handover),
                       interrupt)
      .serve();
}

class Server {
 public:
  Server(Descriptor listener, const ServerConfig& config, const Interrupt& interrupt)
      : config_(config),
        usage_table_(config.limits),
        most_waiting_(std::clamp<uint64_t>(host::open_file_limit() / 4, 1, 256)),
        listener_(
            std::move(listener), config.token, config.timeout,
            [this](const std::string& name, const Fault& reason) { log_refusal(name, reason); },
            most_waiting_),
        stop_(interrupt) {
    for (Usage& usage : usage_table_.entries()) free_entries_.push_back(&usage);
  }

  /// Lets the sessions that still run report.
  ~Server() {
    listener_.close();
    for (const SessionProcess& session : sessions_) session.process.signal(SIGTERM);
    const Deadline deadline = Deadline::after(kTimeToReport);
    for (SessionProcess& session : sessions_) session.process.wait(deadline);
  }

  bool run() {
    while (!is_closed_ || !sessions_.empty()) {
      const Duration pause = sessions_.empty() ? 1h : queue_.empty() ? 100ms : 5ms;
      if (auto client = listener_.next(Deadline::after(pause), stop_)) take(std::move(*client));
      sessions_.remove_if([this](SessionProcess& session) { return has_ended(session); });
      start_sessions();
    }
    return went_well_;
  }

 private:
  struct Waiting {
    wire::AcceptedClient client;
    Deadline deadline;
  };
  struct SessionProcess {
    SessionProcess(std::string client, Usage& its_usage, Descriptor pair_end,
                   const std::function<int()>& work)
        : name(std::move(client)), usage(its_usage), handover(std::move(pair_end)), process(work) {}

    std::string name;
    Usage& usage;
    Descriptor handover;
    host::Child process;
    bool was_overdue = false;
  };

  void take(wire::AcceptedClient client) {
    if (client.member_key == 0) {
      queue_.push_back({std::move(client), Deadline::after(kWaitForFreeSession)});
      return;
    }
    try {
      const auto member = std::ranges::find_if(sessions_, [&](const SessionProcess& session) {
        return session.usage.member_key == client.member_key;
      });
      if (member != sessions_.end()) {
        return host::send_descriptor(member->handover, client.socket,
                                     encode(HandedOver{client.name, client.timeout}).dump());
      }
      throw Error(control_fault({.message = "the server has left this mesh",
                                 .cause = "its session has ended, or the server was started anew",
                                 .remedy = "read its output, and run the mesh again"}));
    } catch (const Error& error) {
      wire::refuse_client(std::move(client.socket), diagnosis::explain(error.fault()));
    }
  }

  void start_sessions() {
    while (!queue_.empty()) {
      const bool can_start = !is_closed_ && !free_entries_.empty();
      if (!can_start && !is_closed_ && queue_.size() <= most_waiting_ &&
          !queue_.front().deadline.expired())
        return;
      wire::AcceptedClient client = std::move(queue_.front().client);
      queue_.pop_front();
      try {
        if (!can_start) throw Error(busy_fault());
        start_session(client);
      } catch (const std::exception&) {
        const Fault reason = diagnosis::explain(current_fault());
        log_refusal(client.name, reason);
        wire::refuse_client(std::move(client.socket), reason);
      }
    }
  }

  Fault busy_fault() const {
    return control_fault(
        {.message = "the server is busy",
         .cause = is_closed_ ? "it has served its one client (--once)"
                             : fmt::format("it is at its limit of {}",
                                           format_count(config_.limits.sessions, "session")),
         .remedy = is_closed_
                       ? "start rdmascope serve again"
                       : "try again later, or start rdmascope serve with a higher --max-sessions"});
  }

  void start_session(wire::AcceptedClient& client) {
    Usage& usage = *free_entries_.back();
    usage.has_asked = false;
    usage.overdue.set(Deadline::after(config_.limits.idle + config_.timeout));
    usage.member_key = 0;
    auto pair = host::datagram_pair();
    sessions_.emplace_back(client.name, usage, std::move(pair.first), [&] {
      listener_.close();
      queue_.clear();
      for (SessionProcess& other : sessions_) other.handover.reset();
      const bool went_well =
          serve_client(std::move(client), config_, usage_table_, usage, std::move(pair.second));
      return went_well ? 0 : 1;
    });
    free_entries_.pop_back();
  }

  bool has_ended(SessionProcess& session) {
    const auto status = session.process.wait(Deadline::after(0s));
    if (!status) {
      const bool is_unwanted = is_closed_ && !session.usage.has_asked;
      session.was_overdue = session.usage.overdue.expired();
      if (session.was_overdue || is_unwanted) session.process.signal(SIGKILL);
      return false;
    }
    if (WIFSIGNALED(*status) && (session.usage.has_asked || !is_closed_))
      config_.log_fault(sudden_end(session, WTERMSIG(*status)));
    if (session.usage.has_asked && *status != 0) went_well_ = false;
    if (session.usage.has_asked && config_.once) {
      is_closed_ = true;
      listener_.close();
    }
    session.usage.release();
    session.usage.runs = 0;
    free_entries_.push_back(&session.usage);
    return true;
  }

  static Fault sudden_end(const SessionProcess& session, int signal) {
    Fault fault{.message = fmt::format("the session of {} ended by a signal ({})", session.name,
                                       strsignal(signal))};
    if (session.was_overdue) {
      fault.cause = "it outlasted --max-time or --max-idle, and did not end when told to";
      fault.remedy = "if a call into the device hung, the kernel's log may say why: dmesg";
    } else {
      fault.cause = signal == SIGKILL ? "it was killed, perhaps for lack of memory" : "it crashed";
      fault.remedy = "read the kernel's log: dmesg. The server goes on";
    }
    return fault;
  }

  void log_refusal(const std::string& name, const Fault& reason) const {
    config_.log(fmt::format("{}: refused: {}", name, reason.cause));
  }

  const ServerConfig& config_;
  UsageTable usage_table_;
  size_t most_waiting_;
  wire::Listener listener_;
  Stop stop_;
  std::deque<Waiting> queue_;
  std::list<SessionProcess> sessions_;
  std::vector<Usage*> free_entries_;
  bool is_closed_ = false;
  bool went_well_ = true;
};

constexpr size_t kLongestOrders = 16 * kKiB;

/// Nothing at the end of the input, or at the deadline.
std::optional<char> next_input(Deadline deadline, const Stop& stop) {
  char letter = 0;
  if (!stop.wait_for(STDIN_FILENO, deadline) || read(STDIN_FILENO, &letter, 1) != 1) return {};
  return letter;
}

}  // namespace

bool serve(Descriptor listener, const ServerConfig& config, const Interrupt& interrupt) {
  Clock::calibrate();
  return Server(std::move(listener), config, interrupt).run();
}

LaunchOrders read_launch_orders(Duration timeout, const Stop& stop) {
  const Deadline deadline = Deadline::after(timeout);
  std::string line;
  while (line.size() < kLongestOrders && !line.ends_with('\n')) {
    const auto letter = next_input(deadline, stop);
    if (!letter) break;
    line += *letter;
  }
  const Json sent = Json::parse(line, nullptr, false);
  auto orders = sent.is_object() ? decode<LaunchOrders>(sent) : LaunchOrders();
  if (!orders.token.empty()) return orders;
  throw usage_error("--launched got no orders on standard input",
                    "use a launcher that passes standard input on, as ssh does without -n");
}

// For a root that knows this host only by an alias of ssh's: the address that ssh came to, or any.
std::string own_address() {
  const char* connection = std::getenv("SSH_CONNECTION");
  const std::vector<std::string> words = split(connection != nullptr ? connection : "", ' ');
  std::vector<host::InterfaceAddress> known = host::interface_addresses();
  if (const auto dialled = words.size() == 4 ? host::Address::parse(words[2]) : std::nullopt)
    known.insert(known.begin(), {"", *dialled});
  for (const auto& [interface, address] : known) {
    if (!address.is_loopback() && !address.is_link_local()) return address.host();
  }
  return "127.0.0.1";
}

void serve_while_wanted(const LaunchOrders& orders, const ServerConfig& config, const Stop& stop) {
  std::vector<uint16_t> ports;
  for (uint32_t port = orders.port; port <= UINT16_MAX && ports.size() < wire::kPortRange; ++port)
    ports.push_back(static_cast<uint16_t>(port));
  Descriptor listener = wire::listen_on_first_free(ports, SOMAXCONN);
  const uint16_t port = wire::port_of(listener);
  // The server forks, so it can have no thread that watches the input.
  host::Child server([&] {
    try {
      return serve(std::move(listener), config, host::catch_interruptions()) ? 0 : 1;
    } catch (const Error&) {
      return 0;  // It was told to end.
    }
  });
  listener.reset();
  fmt::print("\n{}{} {}\n", kListensMarker, port, own_address());
  std::fflush(stdout);
  while (next_input(Deadline::after(orders.silence_ns), stop)) continue;
  server.signal(SIGTERM);
  server.wait(Deadline::after(500ms));
}

}  // namespace rdmascope::agent
