#include "agent/server.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "diagnosis/explain.h"
#include "host/descriptor_passing.h"
#include "host/limits.h"
#include "host/process.h"
#include "wire/socket.h"

namespace rdmascope::agent {
namespace {

// A client's next session may arrive a moment before the process of its last one has ended.
constexpr Duration kWaitForFreeSession = 500ms;
constexpr Duration kTimeToReport = 1500ms;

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
  fmt::print("\n{}{}\n", kListensMarker, port);
  std::fflush(stdout);
  while (next_input(Deadline::after(orders.silence_ns), stop)) continue;
  server.signal(SIGTERM);
  server.wait(Deadline::after(500ms));
}

}  // namespace rdmascope::agent
