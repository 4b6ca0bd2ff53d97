#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>

#include "agent/server.h"
#include "app/command_list.h"
#include "base/text.h"
#include "diagnosis/explain.h"
#include "host/facts.h"
#include "host/network.h"
#include "judge/verdict.h"
#include "report/views.h"
#include "verbs/handles.h"
#include "wire/socket.h"

namespace rdmascope::app {
namespace {

struct ServeOptions {
  uint16_t port = wire::kDefaultPort;
  verbs::PortOptions rdma;
  std::string cpus;
  Duration timeout = 10s;
  bool once = false;
  bool quiet = false;
  bool launched = false;
  wire::TokenOptions token;
  std::string allow_mesh;
  agent::Limits limits;

  void describe(options::Table& table) {
    table.count("port", port, "the control port; 0 takes any free one");
    rdma.describe(table);
    table.text("cpus", "LIST", cpus, "pin the benchmarks' threads to these CPUs");
    table.duration("timeout", timeout, "how long a new client's handshake may take")
        .at_least(nanoseconds(10ms));
    table.flag("once", once, "exit after one client");
    table.flag("quiet", quiet, "print only errors");
    token.describe(table);
    table.text("allow-mesh", "LIST", allow_mesh,
               "the subnets and hosts that a mesh may have this server reach, or any");
    limits.describe(table);
    table.flag("launched", launched, "read the settings from standard input, as under --launch");
  }
};

// A log that nobody reads loses lines, and never stops the server.
void write_log(int descriptor, std::string_view text) {
  pollfd log{descriptor, POLLOUT, 0};
  if (poll(&log, 1, 0) <= 0) return;
  [[maybe_unused]] const ssize_t written =
      write(descriptor, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
}

void log_served(const std::string& line) { write_log(STDOUT_FILENO, printable(line) + '\n'); }

void log_server_fault(const Fault& fault) {
  write_log(STDERR_FILENO, to_text(report::fault_view(diagnosis::explain(fault)), STDERR_FILENO));
}

std::string who_can_reach(const std::optional<host::Address>& bound, const wire::Token& token) {
  const bool has_token = !token.secret.empty();
  const std::string who = has_token ? "anyone with the token" : "anyone";
  if (bound && bound->is_loopback()) return who + " on this host, at " + bound->host();
  std::vector<std::string> addresses;
  if (bound && !bound->is_any()) return who + " who can reach " + bound->host();
  for (const auto& [interface, address] : host::interface_addresses()) {
    const bool is_heard = !bound || bound->family() == AF_INET6 || address.family() == AF_INET;
    if (is_heard && !address.is_link_local()) addresses.push_back(address.host());
  }
  return fmt::format("{} who can reach any address of this host ({}){}", who,
                     fmt::join(addresses, ", "),
                     has_token ? "" : "; narrow that with --bind, or leave --open out");
}

void announce(const ServeOptions& options, const agent::ServerConfig& config, uint16_t port) {
  const agent::Limits& limits = options.limits;
  log_served(fmt::format("listening on port {}", port));
  log_served("open to: " + who_can_reach(host::Address::parse(options.rdma.bind), config.token));
  log_served("         " + config.allowed.describe());
  if (!config.token.secret.empty())
    log_served("token:   " + config.token.source + ", which each client needs too");
  log_served(fmt::format(
      "limits:  {}; in all {} of memory, {} and {}", format_count(limits.sessions, "session"),
      format_size(limits.memory_bytes()), format_count(limits.connections, "connection"),
      format_count(limits.threads, "thread")));
  log_served(fmt::format("         {} a run, {} idle; control messages of {}, nested {} deep",
                         format_duration(limits.time), format_duration(limits.idle),
                         format_size(limits.message), limits.nesting));
}

agent::ServerConfig server_config(const ServeOptions& options, const agent::AllowList& allowed,
                                  wire::Token token) {
  options.rdma.validate();
  agent::ServerConfig config{.limits = options.limits,
                             .token = std::move(token),
                             .allowed = allowed,
                             .timeout = options.timeout,
                             .once = options.once,
                             .local_parameters = options::to_json(options.rdma),
                             .log_fault = log_server_fault};
  for (const unsigned cpu : CommonOptions{.cpus = options.cpus}.pinned_cpus())
    const host::Pinning trial({cpu});
  if (!options.cpus.empty()) config.local_parameters["cpus"] = options.cpus;
  if (!options.quiet) config.log = log_served;
  return config;
}

// Its one client has logged in to start it, so no guard or limit of time has a purpose.
int run_launched(ServeOptions options, const Interrupt& interrupt) {
  prctl(PR_SET_NAME, "rdmascope");  // A copy has no name of its own.
  const Stop stop(interrupt);
  const agent::LaunchOrders orders = agent::read_launch_orders(options.timeout, stop);
  options.quiet = true;
  options.rdma = options::from_json<verbs::PortOptions>(orders.local_parameters);
  options.cpus = orders.local_parameters.value("cpus", "");
  options.limits.time = options.limits.idle = 24h * 365;
  options.limits.connections = options.limits.threads = UINT32_MAX;
  options.limits.allows_implicit_odp = true;
  agent::ServerConfig config =
      server_config(options, agent::AllowList("any", interrupt), {orders.token});
  config.identity = host::name() + host::network_id() + orders.place;
  agent::serve_while_wanted(orders, config, stop);
  return 0;
}

int run_serve(const Invocation& invocation) {
  const auto options = options::from_settings<ServeOptions>(invocation.settings);
  if (options.launched) return run_launched(options, invocation.interrupt);
  const agent::AllowList allowed(options.allow_mesh, invocation.interrupt);
  const agent::ServerConfig config =
      server_config(options, allowed, options.token.read(invocation.interrupt));
  Clock::calibrate();
  // Loads the providers once, and not in the session of each mesh. It opens no device.
  if (!allowed.empty()) const verbs::DeviceList loaded(ibv_get_device_list(nullptr));
  const auto bound = host::Address::parse(options.rdma.bind);
  Descriptor listener = bound ? wire::listen_on(bound->with_port(options.port), SOMAXCONN)
                              : wire::listen_everywhere(options.port, SOMAXCONN);
  if (!options.quiet) announce(options, config, wire::port_of(listener));
  try {
    return agent::serve(std::move(listener), config, invocation.interrupt) ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE;
  } catch (const Error& error) {
    if (error.fault().kind != FaultKind::interrupted) throw;
    return judge::exit_code_of(error.fault(), invocation.interrupt);
  }
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "wait for clients, and run the server's end of their benchmarks",
          .example = "rdmascope serve",
          .options = options::describe<ServeOptions>(),
          .run = run_serve};
}

}  // namespace rdmascope::app
