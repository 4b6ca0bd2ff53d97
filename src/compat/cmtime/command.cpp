#include "compat/cmtime/run.h"
#include "compat/commands.h"
#include "host/interfaces.h"

namespace rdmascope::compat {
namespace cmtime {
namespace {

struct Flags : SharedFlags {
  uint32_t connections = 100;
  uint32_t retries = 2;
  uint32_t resolve_ms = 2000;
  std::optional<uint32_t> threads;
  std::optional<uint32_t> first_qp_number;
  std::optional<uint32_t> mimic_us;
  bool sockets = false;
  std::string interface;
  std::string controller;
  bool listen = false;
  std::optional<uint32_t> peers;
  std::optional<Wire> wire;

  void describe(options::Table& table) {
    describe_addresses(table, "the RDMA and the TCP port");
    table
        .count("connections", connections,
               "connections to each listener; give every end the same number")
        .range(1, 10'000'000)
        .letter('c');
    table.count("retries", retries, "how often to retry resolving an address or a route")
        .letter('r');
    table.count("resolve-ms", resolve_ms, "the timeout of each such attempt, in milliseconds")
        .range(1, 3'600'000)
        .letter('t');
    table.count("threads", threads, "the connecting end's threads").range(1, 1024).letter('n');
    table.count("first-qpn", first_qp_number, "the first made-up QP number; by default, free ones")
        .range(0, 0xff'ffff)
        .letter('q');
    table.count("mimic-us", mimic_us, "make no QPs, and wait this long for each operation on one")
        .letter('m');
    table.flag("sockets", sockets, "make TCP connections, as a baseline").letter('S');
    table.text("interface", "NAME", interface, "mesh: bind to this interface's address")
        .letter('B');
    table.text("controller", "HOST", controller, "mesh: where the peers meet").letter('C');
    table.flag("listen", listen, "mesh: be a listener").letter('L');
    table.count("peers", peers, "mesh: the number of peers (default 2)")
        .range(2, 100'000)
        .letter('P');
    table.choice("wire", wire, {"2013", "2024", "mesh"},
                 "the other end's protocol: rdma-core up to 51, 52 to 58 (the default), or later");
    describe_timeout_and_json(table);
  }

  bool names_mesh() const { return !interface.empty() || !controller.empty() || listen || peers; }
  Wire wire_in_force() const { return wire.value_or(names_mesh() ? Wire::mesh : Wire::of_2024); }
};

void refuse_if(bool is_wrong, const char* message, const char* remedy) {
  if (is_wrong) throw usage_error(message, remedy);
}

void validate(const Flags& flags, const Invocation& invocation) {
  // In some releases -S wants a word after it, and ignores that.
  if (!invocation.operands.empty() && !flags.sockets) {
    throw usage_error("cmtime did not expect '" + invocation.operands.front() + "'",
                      "name the server with -s");
  }
  const Wire wire = flags.wire_in_force();
  refuse_if(flags.sockets && flags.mimic_us, "-m does not apply to -S", "leave one of them out");
  refuse_if(wire == Wire::of_2013 && (flags.sockets || flags.mimic_us),
            "the 2013 protocol has neither -S nor -m", "leave them out, or use --wire 2024");
  if (wire != Wire::mesh) {
    refuse_if(flags.names_mesh(), "-B, -C, -L and -P belong to the mesh protocol",
              "leave --wire out");
    return;
  }
  refuse_if(!flags.server.empty(), "the mesh protocol has no -s", "name the controller with -C");
  refuse_if(flags.controller.empty(), "the mesh protocol needs -C",
            "give every peer the same -C HOST");
  refuse_if(flags.bind.empty() == flags.interface.empty(),
            "the mesh protocol needs one of -b and -B",
            "give this host's RDMA address with -b, or its interface with -B");
  const auto bound = host::Address::parse(flags.bind);
  refuse_if(bound && bound->is_any(), "the other peers cannot reach a wildcard address",
            "give this host's RDMA address with -b");
  refuse_if(flags.sockets && flags.peers > 2U, "-S is for two peers", "leave -P out");
}

std::string address_on(const std::string& interface) {
  std::optional<host::Address> best;
  for (const auto& [name, address] : host::interface_addresses()) {
    if (name == interface && (!best || best->is_link_local())) best = address;
  }
  if (best) return best->host();
  throw usage_error("-B " + interface + " names no interface with an address",
                    "see them with: ip address");
}

Settings settings_of(const Flags& flags) {
  const bool is_mesh = flags.wire_in_force() == Wire::mesh;
  const bool listens = is_mesh ? flags.listen : flags.server.empty();
  return {.wire = flags.wire_in_force(),
          .side = listens ? Side::server : Side::client,
          .peer = is_mesh ? flags.controller : flags.server,
          .bind = flags.interface.empty() ? flags.bind : address_on(flags.interface),
          .port = flags.port,
          .peers = flags.peers.value_or(2),
          .connections = flags.connections,
          .threads = flags.threads.value_or(1),
          .over_tcp = flags.sockets,
          .link = {.qp = flags.mimic_us ? cm::QpMode::mimic : cm::QpMode::real,
                   .mimic_delay = std::chrono::microseconds(flags.mimic_us.value_or(0)),
                   .first_qp_number = flags.first_qp_number,
                   .resolve_timeout = std::chrono::milliseconds(flags.resolve_ms),
                   .resolve_retries = flags.retries,
                   .timeout = flags.timeout}};
}

int run(const Invocation& invocation) {
  const auto flags = options::from_settings<Flags>(invocation.settings);
  validate(flags, invocation);
  const Settings settings = settings_of(flags);
  return run_and_publish(invocation, flags, "connect", [&](result::Document& document) {
    run_passes(settings, invocation.interrupt, document,
               [&](const result::Result& pass, cm::QpMode qp) {
                 flags.print(table_of(pass, settings, qp));
               });
  });
}

}  // namespace
}  // namespace cmtime

Command cmtime_command() {
  return {.name = "cmtime",
          .summary = "connect, with cmtime's flags, tables and protocols",
          .example =
              "rdmascope cmtime -c 1000\n"
              "rdmascope cmtime -c 1000 -s node7\n"
              "rdmascope cmtime -c 1000 -s node7 --wire 2013",
          .operands = "[WORD]",
          .options = options::describe<cmtime::Flags>(),
          .run = cmtime::run,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat
