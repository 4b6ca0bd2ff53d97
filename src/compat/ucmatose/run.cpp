#include "compat/ucmatose/run.h"

#include <fmt/format.h>

#include "base/finally.h"
#include "cm/faults.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "datapath/loops/message_exchange.h"

namespace rdmascope::compat {
namespace {

constexpr size_t kRequestsInFlight = 64;
// The last completions may come after the disconnect that follows them.
constexpr Duration kLastCompletions = 1s;
constexpr std::string_view kAllCounts = "-c, -C or -S";

class UcmatoseEnd {
 public:
  UcmatoseEnd(Session& session, const Ucmatose& plan, const std::function<void(Stage)>& on_stage)
      : session_(session),
        plan_(plan),
        on_stage_(on_stage),
        exchange_({.side = session.side(),
                   .connections = plan.connections,
                   .messages = plan.messages,
                   .size = plan.size,
                   .verifies = false},
                  session.stop()) {}

  void connect_to(const Route& route) {
    std::optional<cm::RdmaDialer> dialer;
    const Finally keep([&] {
      if (dialer) report(dialer->tally());
    });
    on_stage_(Stage::connecting);
    dial(route, dialer);
    exchange([&] {
      while (dialer->await(0ns)) continue;
      return dialer->count(cm::Standing::established) < plan_.connections;
    });
    if (plan_.migrate) {
      on_stage_(Stage::migrating);
      dialer->migrate();
    }
    for (Deadline silence = Deadline::after(plan_.link.timeout);
         dialer->count(cm::Standing::established) > 0;) {
      if (dialer->await()) silence = Deadline::after(plan_.link.timeout);
      if (silence.expired())
        throw Error(other_count_fault("the server did not disconnect", false, "-C"));
    }
    ended_ = dialer->count(cm::Standing::ended);
    cm::release_all(*dialer);
  }

  void listen_on(const host::Address& address) {
    cm::RdmaAcceptor acceptor(address, plan_.connections, kOldBacklog, plan_.link, exchange_,
                              session_.stop());
    const cm::Acceptor::Counts& counts = acceptor.counts();
    const Finally keep([&] { report(acceptor.tally()); });
    on_stage_(Stage::listening);
    accept(acceptor);
    exchange([&] {
      while (acceptor.await(0ns)) continue;
      refuse_surplus(acceptor);
      return counts.ended > 0;
    });
    if (plan_.migrate) {
      on_stage_(Stage::migrating);
      acceptor.migrate();
    }
    on_stage_(Stage::disconnecting);
    acceptor.hang_up_all();
    acceptor.await_until([&] { return counts.ended >= counts.established; }, plan_.link.timeout);
    acceptor.release_all();
    ended_ = plan_.connections - acceptor.tally()[cm::Step::disconnect].failed();
    refuse_surplus(acceptor);
    cm::throw_first_fault(acceptor.tally());
    on_stage_(Stage::ended);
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
    for (const Deadline deadline = Deadline::after(plan_.link.timeout);;) {
      dialer.emplace(route.source, route.destination, plan_.connections, plan_.link, exchange_,
                     session_.stop());
      start_ = Clock::now();
      dial_range(*dialer, 0, 1);
      if (!found_no_listener(dialer->tally()) || deadline.expired()) break;
      session_.stop().sleep_until(Deadline::after(100ms));
    }
    cm::throw_first_fault(dialer->tally());
    dial_range(*dialer, 1, plan_.connections);
    if (dialer->tally()[cm::Step::cm_connect].failed() > 0) {
      throw Error(other_count_fault(fmt::format("only {} of {} connections were made",
                                                dialer->completed(), plan_.connections),
                                    false));
    }
    cm::throw_first_fault(dialer->tally());
  }

  void accept(cm::Acceptor& acceptor) {
    const cm::Acceptor::Counts& counts = acceptor.counts();
    while (counts.requested == 0) acceptor.await();
    start_ = Clock::now();
    acceptor.await_until(
        [&] { return counts.established >= plan_.connections || counts.failed + counts.ended > 0; },
        plan_.link.timeout);
    refuse_surplus(acceptor);
    acceptor.expire_requests();
    cm::throw_first_fault(acceptor.tally());
    if (counts.established >= plan_.connections) return;
    throw Error(other_count_fault(
        fmt::format("only {} of {} connections came", counts.established, plan_.connections),
        false));
  }

  void refuse_surplus(const cm::Acceptor& acceptor) const {
    if (acceptor.counts().requested <= plan_.connections) return;
    throw Error(other_count_fault(
        fmt::format("more than the expected {} connections came", plan_.connections), true));
  }

  // `has_hung_up` handles the CM's events, and tells whether a connection has ended.
  void exchange(const std::function<bool()>& has_hung_up) {
    if (plan_.messages > 0) on_stage_(Stage::exchanging);
    const auto cut_short = [&] {
      return other_count_fault(
          fmt::format("the exchange stopped after {} of {} messages had come", exchange_.received(),
                      plan_.messages * plan_.connections),
          false, kAllCounts);
    };
    std::optional<Deadline> last_chance;
    try {
      exchange_.run(session_.side() == Side::server, plan_.link.timeout, [&] {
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
    if (plan_.messages > 0) on_stage_(Stage::exchanged);
  }

  void report(const cm::Tally& tally) const {
    result::Result& result = session_.result();
    for (const Fault& fault : tally.faults()) session_.add_error(fault);
    for (const Fault& fault : exchange_.faults()) session_.add_error(fault);
    const auto exchanged = static_cast<uint64_t>(std::ranges::count(exchange_.passed(), true));
    const uint64_t completed = std::min(exchanged, ended_);
    if (start_ != 0) result.elapsed_ns = Clock::now() - start_;
    // Both ways, as `check` counts them. This end's own count once a connection has sent them all.
    result.metrics = {{"completed", completed},
                      {"failed", plan_.connections - completed},
                      {"messages", exchange_.received() + exchanged * plan_.messages},
                      {"corrupt", exchange_.verifier().corrupt()}};
  }

  Session& session_;
  const Ucmatose& plan_;
  const std::function<void(Stage)>& on_stage_;
  datapath::MessageExchange exchange_;
  uint64_t start_ = 0;
  uint64_t ended_ = 0;
};

}  // namespace

void run_ucmatose(const Ucmatose& ucmatose, const Interrupt& interrupt, result::Document& document,
                  const std::function<void(Stage)>& on_stage) {
  const Side side = ucmatose.server.empty() ? Side::server : Side::client;
  const Duration timeout = ucmatose.link.timeout;
  result::Result result{
      .benchmark = "check",
      .parameters = {{"connections", ucmatose.connections},
                     {"messages", ucmatose.messages},
                     {"size", ucmatose.size},
                     {"migrate", ucmatose.migrate},
                     {"wire", "ucmatose"},
                     {"role", side == Side::server ? "server" : "client"},
                     {"timeout_ns", nanoseconds(timeout)}},
      .metrics = {
          {"completed", 0}, {"failed", ucmatose.connections}, {"messages", 0}, {"corrupt", 0}}};
  result.parameters.update(options::to_json(ucmatose.link.path));
  std::optional<Route> route;
  result = measure_alone(std::move(result), side, interrupt, {}, document, [&](Session& session) {
    if (side == Side::client) {
      route = route_to({ucmatose.server, ucmatose.port}, ucmatose.bind, timeout, session.stop());
    } else {
      const host::Address own = listening_address(ucmatose.bind, timeout, session.stop());
      route = Route{own, own.with_port(ucmatose.port)};
    }
  });
  if (route) {
    result = measure_alone(std::move(result), side, interrupt, route->source, document,
                           [&](Session& session) {
                             UcmatoseEnd end(session, ucmatose, on_stage);
                             if (side == Side::client) {
                               end.connect_to(*route);
                             } else {
                               end.listen_on(route->destination);
                             }
                           });
  }
  document.results.push_back(std::move(result));
}

}  // namespace rdmascope::compat
