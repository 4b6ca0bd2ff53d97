#include <fmt/format.h>

#include <array>

#include "compat/cmtime/run.h"
#include "compat/common.h"
#include "host/network.h"

namespace rdmascope::compat::cmtime {
namespace {

using cm::Step;

constexpr std::array kRowsOf2024{Step::full_connect, Step::create_id,     Step::bind_addr,
                                 Step::resolve_addr, Step::resolve_route, Step::create_qp,
                                 Step::init_qp_attr, Step::init_qp,       Step::rtr_qp_attr,
                                 Step::rtr_qp,       Step::rts_qp_attr,   Step::rts_qp,
                                 Step::cm_connect,   Step::establish,     Step::disconnect,
                                 Step::destroy_id,   Step::destroy_qp};

constexpr auto kRowsOf2013 =
    std::to_array<std::pair<std::string_view, Step>>({{"create id", Step::create_id},
                                                      {"bind addr", Step::bind_addr},
                                                      {"resolve addr", Step::resolve_addr},
                                                      {"resolve route", Step::resolve_route},
                                                      {"create qp", Step::create_qp},
                                                      {"connect", Step::cm_connect},
                                                      {"disconnect", Step::disconnect},
                                                      {"destroy", Step::destroy_id}});

// The old tables have zeros for a step that did not run.
result::Step step_or_zeros(const result::Result& pass, const Settings& settings, Step row) {
  if (settings.side == Side::server) {
    // Its row for the whole pass, which is no step of any one connection.
    if (row == (settings.over_tcp ? Step::full_connect : Step::cm_connect))
      return {.span_ns = pass.elapsed_ns};
    // The TCP server closes each socket as its client does.
    if (settings.over_tcp && row == Step::disconnect) return {};
    if (settings.over_tcp && row == Step::destroy_id) row = Step::disconnect;
  }
  const result::Step* step = pass.find_step(name_of(row), settings.side);
  return step == nullptr ? result::Step() : *step;
}

std::string table_of_2013(const result::Result& pass, const Settings& settings) {
  const double connections = pass.parameters.at("connections");
  std::string text = "step              total ms     max ms     min us  us / conn\n";
  for (const auto& [label, row] : kRowsOf2013) {
    if (row == Step::bind_addr && settings.bind.empty()) continue;
    const result::Step step = step_or_zeros(pass, settings, row);
    const auto span = static_cast<double>(step.span_ns);
    text += fmt::format("{:<13}: {:11.2f} {:10.2f} {:10.2f} {:10.2f}\n", label, span / 1e6,
                        static_cast<double>(step.samples.max) / 1e6,
                        static_cast<double>(step.samples.min) / 1e3, span / 1e3 / connections);
  }
  return text;
}

std::string heading_of_2024(const Settings& settings, cm::QpMode qp, uint64_t connections) {
  const bool is_client = settings.side == Side::client;
  if (settings.over_tcp)
    return fmt::format("{} baseline socket results:\n", is_client ? "Client" : "Server");
  std::string test = qp == cm::QpMode::real ? "QPs test" : "test - no QPs";
  if (qp == cm::QpMode::mimic)
    test = fmt::format("simulated QPs test (delay {} us)", settings.link.mimic_delay / 1us);
  return fmt::format("{} ({}) {}\n", is_client ? "Connect" : "Accept", connections, test);
}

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

std::string table_of(const result::Result& pass, const Settings& settings, cm::QpMode qp) {
  if (settings.wire == Wire::of_2013) return table_of_2013(pass, settings);
  const uint64_t connections = pass.parameters.at("connections");
  std::string text = heading_of_2024(settings, qp, connections);
  text += fmt::format("{}        {:10}\nthreads        {:10}\n",
                      qp == cm::QpMode::real ? "qp_conn" : "cm_conn", connections,
                      pass.parameters.at("threads").get<uint64_t>());
  text += fmt::format(
      "step             avg/{}  total(us)    us/conn    sum(us)    max(us)    min(us)\n",
      settings.wire == Wire::mesh ? "conn" : "iter");
  for (const Step row : kRowsOf2024) {
    const result::Step step = step_or_zeros(pass, settings, row);
    const uint64_t span = step.span_ns / 1000;
    // Whole connections overlap, and the old table leaves their sum at 0.
    const auto sum = row == Step::full_connect ? 0 : static_cast<uint64_t>(step.samples.sum / 1000);
    std::string label(name_of(row));
    std::ranges::replace(label, '_', ' ');
    text +=
        fmt::format("{:<13}  {:10} {:10} {:10} {:10} {:10} {:10}\n", label, span / connections,
                    span, sum / connections, sum, step.samples.max / 1000, step.samples.min / 1000);
  }
  return text;
}

Command command() {
  return {.name = "cmtime",
          .summary = "connect, with cmtime's flags, tables and protocols",
          .example =
              "rdmascope cmtime -c 1000\n"
              "rdmascope cmtime -c 1000 -s node7\n"
              "rdmascope cmtime -c 1000 -s node7 --wire 2013",
          .operands = "[WORD]",
          .options = options::describe<Flags>(),
          .run = run,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat::cmtime
