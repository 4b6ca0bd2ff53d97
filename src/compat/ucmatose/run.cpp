#include "compat/ucmatose/run.h"

#include <fmt/format.h>

#include "benchmarks/check/metrics.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "compat/ucmatose/gids.h"
#include "datapath/loops/message_exchange.h"

namespace rdmascope::compat::ucmatose {
namespace {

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

  void connect_to(const Route& route) {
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
  void dial(const Route& route, std::optional<cm::RdmaDialer>& dialer) {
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

// A server's destination is where it listens.
Route route_of(const Settings& settings, Session& session) {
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

}  // namespace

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
  std::optional<Route> route;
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

}  // namespace rdmascope::compat::ucmatose
