#include <fmt/format.h>

#include "base/text.h"
#include "compat/commands.h"
#include "compat/ucmatose/gids.h"
#include "compat/ucmatose/run.h"

namespace rdmascope::compat {
namespace ucmatose {
namespace {

struct Flags : Settings {
  std::string format = "name";
  std::string port_space = "tcp";

  void describe(options::Table& table) {
    describe_addresses(table, "the RDMA port");
    table.count("connections", connections, "the number of connections; give both ends the same")
        .range(1, 1'000'000)
        .letter('c');
    table
        .count("messages", messages,
               "messages in each direction on each connection; 0 only connects")
        .letter('C');
    table.size("size", size, "bytes in a message; 0 only connects").range(0, 2 * kGiB).letter('S');
    table.count("tos", link.path.tos, "type of service").letter('t');
    table
        .count("ack-timeout", link.path.ack_timeout,
               "wait 4.096 µs times 2^N for an acknowledgement")
        .range(0, 31)
        .letter('a');
    table.flag("migrate", migrate, "move to a new event channel before disconnecting").letter('m');
    table.text("format", "name|ip|ipv6|gid", format, "the format of the addresses in -s and -b")
        .letter('f');
    table.text("port-space", "tcp|ib", port_space, "rdma_cm's port space").letter('P');
    describe_timeout_and_json(table);
  }
};

void check_format(const Flags& flags) {
  const std::string format = lower_case(flags.format);
  if (format == "name") return;
  if (!flags.by_gid && !format.starts_with("ip"))
    throw usage_error("-f cannot be '" + flags.format + "'", "give name, ip, ipv6 or gid");
  for (const std::string& address : {flags.server, flags.bind}) {
    if (address.empty()) continue;
    if (flags.by_gid) {
      parse_gid(address);
    } else if (!host::Address::parse(address)) {
      throw usage_error("'" + address + "' is not a numeric address", "give one, or leave -f out");
    }
  }
}

rdma_port_space parse_port_space(const std::string& text) {
  const std::string space = lower_case(text);
  if (space == "tcp") return RDMA_PS_TCP;
  if (space == "ib") return RDMA_PS_IB;
  throw usage_error("-P cannot be '" + text + "'", "give tcp or ib");
}

int run(const Invocation& invocation) {
  auto flags = options::from_settings<Flags>(invocation.settings);
  flags.by_gid = lower_case(flags.format) == "gid";
  check_format(flags);

  if (flags.size == 0) flags.messages = 0;
  flags.link.port_space = parse_port_space(flags.port_space);
  flags.link.timeout = flags.timeout;
  flags.link.server_hangs_up = true;
  const auto measure = [&](result::Document& into) { run_end(flags, invocation.interrupt, into); };
  const int exit_code = run_and_publish(invocation, flags, "check", measure);
  flags.print(fmt::format("test complete\nreturn status {}\n", exit_code));
  return exit_code;
}

}  // namespace
}  // namespace ucmatose

Command ucmatose_command(std::string name) {
  const std::string example =
      fmt::format("rdmascope {0} -c 10\nrdmascope {0} -c 10 -s node7", name);
  return {.name = std::move(name),
          .summary = "check, with ucmatose's flags, output and protocol",
          .example = example,
          .options = options::describe<ucmatose::Flags>(),
          .run = ucmatose::run,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat
