#include "app/serve_command.h"

#include <fmt/format.h>

#include <csignal>
#include <list>

#include "app/exit_code.h"
#include "bench/run.h"
#include "control/socket.h"
#include "diagnosis/explain.h"
#include "host/process.h"
#include "host/signals.h"
#include "report/text.h"

namespace rdmascope::app {
namespace {

struct ServeOptions {
  uint16_t port = control::kDefaultPort;
  verbs::PortOptions rdma;
  std::string cpus;
  Duration timeout = 10s;
  bool once = false;
  bool quiet = false;
  std::string token_file;

  void describe(options::Table& table) {
    table.count("port", port, "the control port; 0 takes any free one");
    rdma.describe(table);
    table.text("cpus", "LIST", cpus, "pin the benchmarks' threads to these CPUs");
    table.duration("timeout", timeout, "how long a new client may stay silent")
        .at_least(nanoseconds(10ms));
    table.flag("once", once, "leave after one client");
    table.flag("quiet", quiet, "print only errors");
    table.text("token-file", "FILE", token_file, "serve only clients that have this secret");
  }
};

void log_line(const ServeOptions& options, const std::string& line) {
  if (options.quiet) return;
  std::fputs((line + '\n').c_str(), stdout);
  std::fflush(stdout);
}

void log_fault(const Fault& fault) {
  std::fputs(
      report::render_fault(diagnosis::explain(fault), report::style_for(STDERR_FILENO)).c_str(),
      stderr);
}

int serve_client(Descriptor socket, const ServeOptions& options, const control::Token& token) {
  host::catch_interruptions();
  const auto address = host::Address::remote_end(socket.get());
  const std::string name = address ? address->text() : "an unknown address";
  control::Channel client(std::move(socket), "the client at " + name, options.timeout, {});
  bench::ServerSettings settings{options::to_json(options.rdma)};
  if (!options.cpus.empty()) settings.local_parameters["cpus"] = options.cpus;
  const Stop stop;
  int exit_code = kExitFailed;
  bool has_served = false;
  try {
    control::welcome(client, token, stop);
    for (exit_code = 0;; has_served = true) {
      const result::Result result =
          bench::run_as_server(client, client.receive("run", stop), settings);
      log_line(options, fmt::format("{}: {} {}", name, result.benchmark, name_of(result.status)));
      for (const Fault& fault : result.errors) log_fault(fault);
      if (result.status != result::Status::ok) exit_code = kExitFailed;
    }
  } catch (const std::exception&) {
    if (!has_served) log_fault(current_fault());
  }
  return exit_code;
}

int serve(const Invocation& invocation) {
  const auto options = options::from_settings<ServeOptions>(invocation.settings);
  options.rdma.validate();
  const control::Token token = control::read_token(options.token_file);
  Clock::calibrate();
  const auto bound = host::Address::parse(options.rdma.bind);
  Descriptor listener = bound ? control::listen_on(bound->with_port(options.port))
                              : control::listen_everywhere(options.port);
  log_line(options, fmt::format("listening on port {}", control::port_of(listener)));

  const Stop stop;
  std::list<host::Child> sessions;
  try {
    while (true) {
      const bool has_client = stop.wait_for(listener.get(), Deadline::after(200ms));
      for (auto session = sessions.begin(); session != sessions.end();) {
        const auto status = session->wait(Deadline::after(0s));
        if (status && options.once) return *status == 0 ? 0 : kExitFailed;
        session = status ? sessions.erase(session) : std::next(session);
      }
      Descriptor socket = has_client ? control::accept_from(listener) : Descriptor();
      if (!socket) continue;
      sessions.emplace_back([&] {
        listener.reset();
        return serve_client(std::move(socket), options, token);
      });
    }
  } catch (const Error& error) {
    if (error.fault().kind != FaultKind::interrupted) throw;
    for (const host::Child& session : sessions) session.signal(SIGTERM);
    const Deadline deadline = Deadline::after(1500ms);
    for (host::Child& session : sessions) session.wait(deadline);
    return exit_code_of(error.fault());
  }
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "wait for clients, run what they ask for, keep serving",
          .example = "rdmascope serve",
          .options = options::describe<ServeOptions>(),
          .run = serve};
}

}  // namespace rdmascope::app
