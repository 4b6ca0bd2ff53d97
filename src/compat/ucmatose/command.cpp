#include "compat/ucmatose/command.h"

#include <fmt/format.h>

#include "base/text.h"
#include "compat/ucmatose/run.h"
#include "report/output.h"
#include "run/exit_code.h"
#include "run/result_sink.h"

namespace rdmascope::compat {
namespace ucmatose {
namespace {

using compat::Stage;

struct Flags {
  std::string server;
  std::string bind;
  uint16_t port = compat::kOldPort;
  uint32_t connections = 1;
  uint32_t messages = 10;
  uint32_t size = 100;
  std::optional<uint8_t> tos;
  std::optional<uint8_t> ack_timeout;
  bool migrate = false;
  std::string format = "name";
  std::string port_space = "tcp";
  Duration timeout = 10s;
  std::string json;

  void describe(options::Table& table) {
    table.text("server", "HOST", server, "connect to it; without this, be the server").letter('s');
    table.text("bind", "ADDR", bind, "the local address").letter('b');
    table.count("port", port, "the RDMA port").at_least(1).letter('p');
    table.count("connections", connections, "how many; the same on both ends")
        .range(1, 1'000'000)
        .letter('c');
    table.count("messages", messages, "each way on each; 0 only connects").letter('C');
    table.size("size", size, "of a message; 0 only connects").range(0, 2 * kGiB).letter('S');
    table.count("tos", tos, "type of service").letter('t');
    table.count("ack-timeout", ack_timeout, "wait 4.096 µs times 2^N for an acknowledgement")
        .range(0, 31)
        .letter('a');
    table.flag("migrate", migrate, "move to a new event channel before disconnecting").letter('m');
    table.text("format", "name|ip|ipv6", format, "what -s and -b are").letter('f');
    table.text("port-space", "tcp|ib", port_space, "rdma_cm's port space").letter('P');
    table.duration("timeout", timeout, "the longest silence from the peer or the device")
        .range(nanoseconds(10ms), nanoseconds(24h));
    table.text("json", "FILE", json, "write the result as JSON; - is standard output");
  }
};

void check_format(const Flags& flags) {
  const std::string format = lower_case(flags.format);
  if (format == "name") return;
  if (format == "gid") {
    throw unsupported_error("-f gid is not supported", "rdmascope gives rdma_cm IP addresses only",
                            "use the port's IP address; without IPoIB, try latency --join manual");
  }
  if (!format.starts_with("ip"))
    throw usage_error("-f cannot be '" + flags.format + "'", "give name, ip or ipv6");
  for (const std::string& address : {flags.server, flags.bind}) {
    if (!address.empty() && !host::Address::parse(address))
      throw usage_error("'" + address + "' is not a numeric address", "give one, or leave -f out");
  }
}

compat::Ucmatose plan_of(const Flags& flags) {
  check_format(flags);
  const std::string space = lower_case(flags.port_space);
  if (space != "tcp" && space != "ib")
    throw usage_error("-P cannot be '" + flags.port_space + "'", "give tcp or ib");
  return {.server = flags.server,
          .bind = flags.bind,
          .port = flags.port,
          .connections = flags.connections,
          .messages = flags.size == 0 ? 0 : flags.messages,
          .size = flags.size,
          .migrate = flags.migrate,
          .link = {.port_space = space == "ib" ? RDMA_PS_IB : RDMA_PS_TCP,
                   .path = {.tos = flags.tos, .ack_timeout = flags.ack_timeout},
                   .timeout = flags.timeout,
                   .server_hangs_up = true}};
}

// Scripts wait for these lines and search for them, so they are the original's.
const char* lines_of(Stage stage, bool is_server) {
  switch (stage) {
    case Stage::listening: return "cmatose: starting server\n";
    case Stage::connecting: return "cmatose: starting client\ncmatose: connecting\n";
    case Stage::exchanging:
      return is_server ? "initiating data transfers\ncompleting sends\nreceiving data transfers\n"
                       : "receiving data transfers\nsending replies\n";
    case Stage::exchanged: return "data transfers complete\n";
    case Stage::migrating: return "migrating to new event channel\n";
    case Stage::disconnecting: return "cmatose: disconnecting\n";
    default: return "disconnected\n";
  }
}

int run(const Invocation& invocation) {
  const auto flags = options::from_settings<Flags>(invocation.settings);
  const compat::Ucmatose plan = plan_of(flags);
  const report::OutputOptions output{.json = flags.json};
  output.check();
  const auto print = [&](const std::string& text) {
    if (output.shows_tables()) std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  };
  Clock::calibrate();
  result::Document document = result::start_document(invocation.command_line);
  const host::Watchdog watchdog =
      publish_if_stuck(flags.timeout, invocation.interrupt, {.benchmark = "check"}, document,
                       report::sink_for({.json = flags.json, .quiet = true}));
  compat::run_ucmatose(plan, invocation.interrupt, document,
                       [&](Stage stage) { print(lines_of(stage, plan.server.empty())); });
  report::publish_files(document, output);
  const int exit_code = exit_code_of(document.results, invocation.interrupt);
  print(fmt::format("test complete\nreturn status {}\n", exit_code));
  return exit_code;
}

}  // namespace
}  // namespace ucmatose

Command ucmatose_command(std::string name) {
  const std::string example =
      fmt::format("rdmascope {0} -c 10\nrdmascope {0} -c 10 -s node7", name);
  return {.name = std::move(name),
          .summary = "check, with the flags, the output and the wire of ucmatose",
          .example = example,
          .options = options::describe<ucmatose::Flags>(),
          .run = ucmatose::run,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat
