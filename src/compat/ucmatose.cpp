#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "benchmarks/check.h"
#include "cm/link.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "compat/common.h"
#include "datapath/loops/message_exchange.h"

namespace rdmascope::compat::ucmatose {
namespace {

/// In the default partition, as the original has it. Throws a usage error.
host::Address parse_gid(const std::string& text) {
  if (const auto address = host::Address::parse("gid:" + text)) return *address;
  throw usage_error("'" + text + "' is not a GID",
                    "give one as ibv_devinfo -v shows it, such as fe80::2:c903:0:1");
}

/// One end of a ucmatose run: the server sends, the client answers, and the server disconnects.
struct Settings : SharedFlags {
  uint32_t connections = 1;
  /// Each way, on each connection.
  uint32_t messages = 10;
  uint32_t size = 100;
  bool migrate = false;
  /// `server` and `bind` are GIDs.
  bool by_gid = false;
  cm::LinkSettings link;
};

struct OwnGid {
  std::string port;
  ibv_gid gid;

  host::Address address() const { return host::Address::of_gid(gid.raw); }
};

std::vector<OwnGid> active_gids() {
  std::vector<OwnGid> gids;
  for (const verbs::Port& port : verbs::survey_ports()) {
    if (port.fabric() != verbs::Fabric::infiniband || !port.is_active()) continue;
    for (const verbs::Gid& gid : port.gids) gids.push_back({port.name(), gid.value});
  }
  if (!gids.empty()) return gids;
  throw unsupported_error("-f gid needs an active InfiniBand port, and this host has none",
                          "on RoCE and iWARP, rdma_cm takes only IP addresses",
                          "give IP addresses without -f; rdmascope devices lists the ports");
}

std::string list_of(const std::vector<OwnGid>& gids) {
  std::vector<std::string> texts;
  texts.reserve(gids.size());
  for (const auto& [port, gid] : gids) {
    texts.push_back(fmt::format("{} ({})", verbs::Gid{.value = gid}.address().host(), port));
  }
  return fmt::format("the active ports' GIDs are {}", fmt::join(texts, ", "));
}

bool has(const std::vector<OwnGid>& gids, const host::Address& address) {
  return std::ranges::any_of(gids,
                             [&](const OwnGid& own) { return own.address().same_host(address); });
}

constexpr size_t kRequestsInFlight = 64;
// The last completions may come after the disconnect that follows them.
constexpr Duration kLastCompletions = 1s;
constexpr std::string_view kAllCounts = "-c, -C or -S";

void set_counts(result::Result& result, uint64_t completed, uint64_t failed, uint64_t messages,
                uint64_t corrupt) {
  result.set(kCompleted, completed);
  result.set(kFailed, failed);
  result.set(kMessages, messages);
  result.set(benchmarks::check::kCorrupt, corrupt);
}

class Exchanger {
 public:
  Exchanger(Session& session, const Settings& settings)
      : session_(session),
        settings_(settings),
        exchange_({.side = session.side(),
                   .connections = settings.connections,
                   .messages = settings.messages,
                   .size = settings.size,
                   .verifies = false},
                  session.stop()) {}

  void connect_to(const CmAddresses& route) {
    std::optional<cm::RdmaDialer> dialer;
    const Finally keep([&] {
      if (dialer) report(dialer->recorder());
    });
    settings_.print("cmatose: starting client\ncmatose: connecting\n");
    dial(route, dialer);
    exchange("receiving data transfers\nsending replies\n", [&] {
      while (dialer->await(0ns)) continue;
      return dialer->count(cm::SlotState::established) < settings_.connections;
    });
    if (settings_.migrate) {
      settings_.print("migrating to new event channel\n");
      dialer->migrate();
    }
    for (Deadline silence = Deadline::after(settings_.timeout);
         dialer->count(cm::SlotState::established) > 0;) {
      if (dialer->await()) silence.renew();
      if (silence.expired())
        throw Error(other_count_fault("the server did not disconnect", false, "-C"));
    }
    ended_ = dialer->count(cm::SlotState::ended);
    cm::release_all(*dialer);
  }

  void listen_on(const host::Address& address) {
    cm::RdmaAcceptor acceptor(address, settings_.connections, kOldBacklog, settings_.link,
                              exchange_, session_.stop());
    const cm::Acceptor::Counts& counts = acceptor.counts();
    const Finally keep([&] { report(acceptor.recorder()); });
    settings_.print("cmatose: starting server\n");
    accept(acceptor);
    exchange("initiating data transfers\ncompleting sends\nreceiving data transfers\n", [&] {
      while (acceptor.await(0ns)) continue;
      refuse_surplus(acceptor, settings_.connections);
      return counts.ended > 0;
    });
    if (settings_.migrate) {
      settings_.print("migrating to new event channel\n");
      acceptor.migrate();
    }
    settings_.print("cmatose: disconnecting\n");
    acceptor.disconnect_all();
    acceptor.await_until([&] { return counts.ended >= counts.established; }, settings_.timeout);
    acceptor.release_all();
    ended_ = settings_.connections - acceptor.recorder()[cm::Step::disconnect].failed();
    refuse_surplus(acceptor, settings_.connections);
    cm::throw_first_fault(acceptor.recorder());
    settings_.print("disconnected\n");
  }

 private:
  static void dial_range(cm::Dialer& dialer, size_t first, size_t end) {
    for (size_t slot = first; slot < end || dialer.pending() > 0;) {
      if (dialer.failed() > 0) return;
      if (slot < end && dialer.pending() < kRequestsInFlight) {
        dialer.open(slot);
        cm::run_on(dialer, slot++);
      } else if (const auto answered = dialer.await()) {
        cm::run_on(dialer, *answered);
      }
    }
  }

  // The first goes alone, so that it can be tried again until the server listens.
  void dial(const CmAddresses& route, std::optional<cm::RdmaDialer>& dialer) {
    for (const Deadline deadline = Deadline::after(settings_.timeout);;) {
      dialer.emplace(route.source, route.destination, settings_.connections, settings_.link,
                     exchange_, session_.stop());
      exchange_.discard_completions();
      start_ = Clock::now();
      dial_range(*dialer, 0, 1);
      if (!found_no_listener(dialer->recorder()) || deadline.expired()) break;
      session_.stop().sleep_until(Deadline::after(100ms));
    }
    cm::throw_first_fault(dialer->recorder());
    dial_range(*dialer, 1, settings_.connections);
    if (dialer->recorder()[cm::Step::cm_connect].failed() > 0)
      throw too_few_made(dialer->completed(), settings_.connections);
    cm::throw_first_fault(dialer->recorder());
  }

  void accept(cm::Acceptor& acceptor) {
    const cm::Acceptor::Counts& counts = acceptor.counts();
    while (counts.requested == 0) acceptor.await();
    start_ = Clock::now();
    const uint64_t expected = settings_.connections;
    acceptor.await_until(
        [&] { return counts.established >= expected || counts.failed + counts.ended > 0; },
        settings_.timeout);
    refuse_surplus(acceptor, expected);
    acceptor.expire_requests();
    cm::throw_first_fault(acceptor.recorder());
    if (counts.established >= expected) return;
    throw Error(other_count_fault(
        fmt::format("only {} of {} connections came", counts.established, expected), false));
  }

  // `has_hung_up` handles the CM's events, and tells whether a connection has ended.
  void exchange(const char* first_lines, const std::function<bool()>& has_hung_up) {
    if (settings_.messages > 0) settings_.print(first_lines);
    const auto cut_short = [&] {
      return other_count_fault(
          fmt::format("the exchange stopped after {} of {} messages had come", exchange_.received(),
                      uint64_t{settings_.messages} * settings_.connections),
          false, kAllCounts);
    };
    std::optional<Deadline> last_chance;
    try {
      exchange_.run(session_.side() == Side::server, settings_.timeout, [&] {
        if (has_hung_up() && !last_chance) last_chance = Deadline::after(kLastCompletions);
        if (last_chance && last_chance->expired()) throw Error(cut_short());
      });
    } catch (const Error& error) {
      if (error.fault().error_number != ETIMEDOUT) throw;
      session_.add_error(cut_short());
      throw;
    }
    if (!exchange_.faults().empty()) throw Error(cut_short());
    if (std::ranges::count(exchange_.passed(), false) > 0)
      throw Error(other_count_fault("messages of another size came", true, "-S"));
    if (settings_.messages > 0) settings_.print("data transfers complete\n");
  }

  void report(const cm::StepRecorder& recorder) const {
    result::Result& result = session_.result();
    for (const Fault& fault : recorder.faults()) session_.add_error(fault);
    for (const Fault& fault : exchange_.faults()) session_.add_error(fault);
    const auto exchanged = static_cast<uint64_t>(std::ranges::count(exchange_.passed(), true));
    if (start_ != 0) result.elapsed_ns = Clock::now() - start_;
    // Both ways, as `check` counts them. This end's own count once a connection has sent them all.
    const uint64_t messages = exchange_.received() + exchanged * settings_.messages;
    const uint64_t completed = std::min(exchanged, ended_);
    const bool is_interrupted = session_.stop().interrupt().is_raised();
    set_counts(result, completed,
               is_interrupted ? exchange_.failed() : settings_.connections - completed, messages,
               exchange_.verifier().corrupt());
  }

  Session& session_;
  const Settings& settings_;
  datapath::MessageExchange exchange_;
  uint64_t start_ = 0;
  uint64_t ended_ = 0;
};

/// The GID `bind`, or without one the wildcard. Throws if no InfiniBand port would listen there.
host::Address listening_gid(const std::string& bind) {
  const std::vector<OwnGid> gids = active_gids();
  const host::Address address = bind.empty() ? host::Address::any(AF_IB) : parse_gid(bind);
  if (address.is_any() || has(gids, address)) return address;
  throw unsupported_error("-b " + bind + " is not a GID of this host", list_of(gids),
                          "give one of those");
}

/// From `bind`, or else from the port that the kernel would take: the server's own if it is on
/// this host, or the first active one with its subnet prefix.
CmAddresses route_to_gid(const host::HostAndPort& server, const std::string& bind) {
  const host::Address destination = parse_gid(server.host).with_port(server.port);
  if (const host::Address source = listening_gid(bind); !source.is_any())
    return {source, destination};
  const std::vector<OwnGid> gids = active_gids();
  if (has(gids, destination)) return {destination.with_port(0), destination};
  const uint64_t prefix =
      reinterpret_cast<const sockaddr_ib*>(destination.get())->sib_addr.sib_subnet_prefix;
  for (const OwnGid& own : gids) {
    if (own.gid.global.subnet_prefix == prefix) return {own.address(), destination};
  }
  throw unsupported_error(
      "no port is in the subnet of " + server.host, list_of(gids),
      "give the server's GID in one of those subnets, or name the port to leave by with -b");
}

// A server's destination is where it listens.
CmAddresses route_of(const Settings& settings, Session& session) {
  if (session.side() == Side::client) {
    const host::HostAndPort server{settings.server, settings.port};
    return settings.by_gid ? route_to_gid(server, settings.bind)
                           : route_to(server, settings.bind, settings.timeout, session.stop());
  }
  const host::Address own =
      settings.by_gid ? listening_gid(settings.bind)
                      : listening_address(settings.bind, settings.timeout, session.stop());
  return {own, own.with_port(settings.port)};
}

/// Adds a result of `check` to `document`, and does not throw. It prints the original's lines,
/// which scripts wait for and search for.
void run_end(const Settings& settings, const Interrupt& interrupt, result::Document& document) {
  const Side side = settings.server.empty() ? Side::server : Side::client;
  const Duration timeout = settings.timeout;
  result::Result result{.benchmark = "check",
                        .parameters = {{"connections", settings.connections},
                                       {"messages", settings.messages},
                                       {"size", settings.size},
                                       {"migrate", settings.migrate},
                                       {"wire", "ucmatose"},
                                       {"role", name_of(side)},
                                       {"timeout_ns", nanoseconds(timeout)}}};
  set_counts(result, 0, settings.connections, 0, 0);
  result.parameters.update(options::to_json(settings.link.path));
  std::optional<CmAddresses> route;
  result = measure_alone(std::move(result), side, interrupt, {}, document,
                         [&](Session& session) { route = route_of(settings, session); });
  const auto exchange = [&](Session& session) {
    Exchanger end(session, settings);
    side == Side::client ? end.connect_to(*route) : end.listen_on(route->destination);
  };
  if (route)
    result = measure_alone(std::move(result), side, interrupt, route->source, document, exchange);
  document.results.push_back(std::move(result));
}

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

Command command(std::string name) {
  const std::string example =
      fmt::format("rdmascope {0} -c 10\nrdmascope {0} -c 10 -s node7", name);
  return {.name = std::move(name),
          .summary = "check, with ucmatose's flags, output and protocol",
          .example = example,
          .options = options::describe<Flags>(),
          .run = run,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat::ucmatose
