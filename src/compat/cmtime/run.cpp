#include "compat/cmtime/run.h"

#include <sys/prctl.h>

#include <array>

#include "benchmarks/connect/tcp.h"
#include "cm/rdma_acceptor.h"
#include "compat/cmtime/pass.h"
#include "control/socket.h"
#include "host/interfaces.h"
#include "host/limits.h"

namespace rdmascope::compat {
namespace {

// How many connections the 2013 server, which is told no count, can hold at once.
constexpr size_t kMostHeld = 250'000;

class CmtimeRun {
 public:
  CmtimeRun(const Cmtime& cmtime, const Interrupt& interrupt, result::Document& document)
      : cmtime_(cmtime), document_(document), timeout_(cmtime.link.timeout), stop_(interrupt) {}

  void run(const std::function<void(const result::Result&)>& on_pass) {
    const cm::QpMode first = cmtime_.over_tcp ? cm::QpMode::none : cmtime_.link.qp;
    const auto keep = [&](result::Result result) {
      on_pass(document_.results.emplace_back(std::move(result)));
      return document_.results.back().status == result::Status::ok;
    };
    result::Result start = measure(first, cmtime_.connections, [&](Session&) { set_up(); });
    if (start.status == result::Status::ok && party_) start = warm_up();
    if (start.status != result::Status::ok) {
      keep(std::move(start));
    } else if (keep(run_pass(first, cmtime_.connections)) && party_ && cmtime_.peers == 2) {
      keep(run_pass(cm::QpMode::none, cmtime_.connections));
    }
  }

 private:
  bool listens() const { return cmtime_.side == Side::server; }
  bool has_channel() const { return cmtime_.wire != Wire::of_2013 && !cmtime_.over_tcp; }

  result::Result measure(cm::QpMode qp, uint64_t each, const std::function<void(Session&)>& work) {
    constexpr std::array kWires{"2013", "2024", "mesh"};
    constexpr std::array kQpModes{"real", "none", "mimic"};
    Json parameters{{"connections", each * others_},
                    {"qp", kQpModes.at(static_cast<size_t>(qp))},
                    {"transport", cmtime_.over_tcp ? "tcp" : "rdma"},
                    {"threads", listens() ? 1 : cmtime_.threads},
                    {"warmup", has_channel() ? others_ : 0},
                    {"wire", kWires.at(static_cast<size_t>(cmtime_.wire))},
                    {"role", listens() ? "server" : "client"},
                    {"peers", cmtime_.peers},
                    {"resolve_timeout_ns", nanoseconds(cmtime_.link.resolve_timeout)},
                    {"resolve_retries", cmtime_.link.resolve_retries},
                    {"timeout_ns", nanoseconds(timeout_)}};
    if (qp == cm::QpMode::mimic)
      parameters["mimic_delay_ns"] = nanoseconds(cmtime_.link.mimic_delay);
    if (listens() && cmtime_.wire == Wire::of_2013 && !cmtime_.over_tcp)
      parameters.erase("connections");
    return measure_alone({.benchmark = "connect", .parameters = parameters}, cmtime_.side,
                         stop_.interrupt(), cmtime_.over_tcp ? std::nullopt : local_, document_,
                         work);
  }

  result::Result warm_up() {
    result::Result warm = run_pass(cm::QpMode::real, 1);
    result::Result start = measure(cmtime_.link.qp, cmtime_.connections, [](Session&) {});
    for (Fault& fault : warm.errors) {
      fault.message += ", in the warm-up";
      start.add_error(std::move(fault));
    }
    return start;
  }

  result::Result run_pass(cm::QpMode qp, uint64_t each) {
    Pass pass{each * others_, cmtime_.link, party_ ? &*party_ : nullptr};
    pass.link.qp = qp;
    return measure(qp, each, [&](Session& session) {
      if (cmtime_.over_tcp) host::reserve_descriptors(pass.connections);
      if (listens()) listen(pass);
      if (party_)
        party_->meet(Barrier::start, std::exchange(tear_down_, pass.patience_with_busy_peer()));
      if (!listens()) {
        dial_pass(session, cmtime_, pass, local_.value(), listeners_);
      } else if (party_ || cmtime_.over_tcp) {
        if (cmtime_.threads > 1)
          session.result().warn("a listener uses one thread, whatever -n is");
        accept_pass(session, cmtime_, pass, *acceptor_);
      } else {
        accept_for_ever(session, *acceptor_);
      }
    });
  }

  // Each pass has a listener of its own on the same port. No request comes between two passes.
  void listen(const Pass& pass) {
    acceptor_.reset();
    const size_t capacity = has_channel() || cmtime_.over_tcp ? pass.connections : kMostHeld;
    if (cmtime_.over_tcp) {
      acceptor_ = std::make_unique<benchmarks::connect::TcpAcceptor>(local_.value(), capacity, kOldBacklog,
                                                         pass.link, stop_);
    } else {
      acceptor_ = std::make_unique<cm::RdmaAcceptor>(local_.value(), capacity, kOldBacklog,
                                                     pass.link, qps_, stop_);
    }
    local_ = local_->with_port(acceptor_->port());
  }

  void set_up() {
    if (cmtime_.over_tcp) {
      set_up_tcp();
    } else if (cmtime_.wire == Wire::mesh) {
      set_up_mesh();
    } else if (listens()) {
      local_ = listening_address(cmtime_.bind, timeout_, stop_).with_port(cmtime_.port);
      if (has_channel()) await_client();
    } else {
      const Route route = route_to({cmtime_.peer, cmtime_.port}, cmtime_.bind, timeout_, stop_);
      local_ = route.source;
      listeners_ = {route.destination};
      if (has_channel())
        join(
            "start cmtime there. One of rdma-core 51 or older has no TCP channel: for that, pass "
            "--wire 2013");
    }
  }

  void set_up_tcp() {
    // The mesh wire meets on the port first, and then uses it for the test.
    if (cmtime_.wire == Wire::mesh) meet_controller(false);
    // Until the root has closed that listener, connections would be lost in it. Ours then hangs up.
    const Deadline closed = Deadline::after(500ms);
    while (party_ && !listens() && !party_->has_lost_a_peer() && !closed.expired())
      stop_.sleep_until(Deadline::after(5ms));
    party_.reset();
    if (!listens())
      listeners_ = {address_of(cmtime_.peer, timeout_, stop_).with_port(cmtime_.port)};
    const int family = listens() ? AF_INET : listeners_.front().family();
    local_ = (cmtime_.bind.empty() ? host::Address::any(family)
                                   : address_of(cmtime_.bind, timeout_, stop_, family))
                 .with_port(cmtime_.port);
  }

  void await_client() {
    listen({1, cmtime_.link});
    const Descriptor door =
        cmtime_.bind.empty()
            ? control::listen_everywhere(cmtime_.port)
            : control::listen_on(address_of(cmtime_.bind, timeout_, stop_).with_port(cmtime_.port));
    party_ = Party::gather(door, 1, true, timeout_, stop_, [&] {
      if (!acceptor_->await(0ns)) return;
      throw Error({.message = "a client connects without a TCP channel",
                   .cause = "it is the cmtime of rdma-core 51 or older",
                   .remedy = "start this end with --wire 2013"});
    });
    // The client sends its RDMA requests to the address that it has just used.
    if (const auto used = party_->local_address(); used && !used->is_loopback())
      local_ = used->with_port(cmtime_.port);
  }

  void join(const char* if_nothing_listens) {
    try {
      party_ = Party::join({cmtime_.peer, cmtime_.port}, timeout_, stop_);
    } catch (const Error& error) {
      Fault fault = error.fault();
      if (fault.error_number == ECONNREFUSED) {
        fault.remedy = if_nothing_listens;
      } else if (fault.call == "connect") {
        fault.remedy += std::string("; ") + if_nothing_listens;
      }
      throw Error(fault);
    }
  }

  // Whoever can listen on the controller's address is the root.
  void meet_controller(bool leaves_speak) {
    Descriptor door;
    try {
      door = control::listen_on(address_of(cmtime_.peer, timeout_, stop_).with_port(cmtime_.port),
                                kOldBacklog);
    } catch (const Error& error) {
      const int reason = error.fault().error_number;
      if (reason != EADDRINUSE && reason != EADDRNOTAVAIL) throw;
      join("start a peer on the controller, with the same -C and -p");
      return;
    }
    if (leaves_speak) {
      party_ = Party::gather(door, cmtime_.peers - 1, listens(), timeout_, stop_);
    } else {
      while (!stop_.wait_for(door.get(), Deadline::after(timeout_)) && listens()) continue;
      const Descriptor leaf = control::accept_from(door);
      door.reset();
    }
  }

  void set_up_mesh() {
    const host::Address own = listening_address(cmtime_.bind, timeout_, stop_);
    local_ = own;
    if (listens()) listen({1, cmtime_.link});
    meet_controller(true);
    listeners_ = listeners_in(party_.value().exchange(
        encode_record(listens() ? local_ : std::nullopt), cmtime_.peers, timeout_));
    const std::string interface = host::interface_of(own);
    for (host::Address& listener : listeners_) listener = listener.on_interface(interface);
    others_ = listens() ? cmtime_.peers - listeners_.size() : listeners_.size();
  }

  const Cmtime& cmtime_;
  result::Document& document_;
  Duration timeout_;
  Duration tear_down_ = timeout_;  // how long the peers may take to end the pass before
  Stop stop_;
  std::optional<host::Address> local_;
  std::vector<host::Address> listeners_;
  uint64_t others_ = 1;  // the peers in the other role
  std::optional<Party> party_;
  cm::IdleQps qps_;
  std::unique_ptr<cm::Acceptor> acceptor_;
};

}  // namespace

void run_cmtime(const Cmtime& cmtime, const Interrupt& interrupt, result::Document& document,
                const std::function<void(const result::Result&)>& on_pass) {
  prctl(PR_SET_TIMERSLACK, 1);  // or each mimicked operation takes 50 µs longer
  CmtimeRun(cmtime, interrupt, document).run(on_pass);
}

}  // namespace rdmascope::compat
