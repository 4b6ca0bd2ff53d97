#include "compat/cmtime/run.h"

#include <sys/prctl.h>

#include <array>

#include "benchmarks/connect/tcp.h"
#include "cm/rdma_acceptor.h"
#include "compat/cmtime/pass.h"
#include "host/limits.h"
#include "host/network.h"
#include "wire/socket.h"

namespace rdmascope::compat::cmtime {
namespace {

// How many connections the 2013 server, which is told no count, can hold at once.
constexpr size_t kMostHeld = 250'000;

class CmtimePasses {
 public:
  CmtimePasses(const Settings& settings, const Interrupt& interrupt, result::Document& document)
      : settings_(settings),
        document_(document),
        timeout_(settings.link.timeout),
        stop_(interrupt) {}

  void run(const OnPass& on_pass) {
    const cm::QpMode first = settings_.over_tcp ? cm::QpMode::none : settings_.link.qp;
    const auto measure_pass = [&](cm::QpMode qp) {
      const result::Result& pass =
          document_.results.emplace_back(run_pass(qp, settings_.connections));
      if (pass.status == result::Status::ok) on_pass(pass, qp);
      return pass.status == result::Status::ok;
    };
    result::Result start = measure(first, settings_.connections, [&](Session&) { set_up(); });
    if (start.status == result::Status::ok && channel_) start = warm_up();
    if (start.status != result::Status::ok) {
      document_.results.push_back(std::move(start));
    } else if (measure_pass(first) && channel_ && settings_.peers == 2) {
      if (is_on_iwarp()) {
        document_.results.back().warn(
            "the test without QPs is left out, since iWARP cannot connect without them");
      } else {
        measure_pass(cm::QpMode::none);
      }
    }
  }

 private:
  bool listens() const { return settings_.side == Side::server; }
  bool has_channel() const { return settings_.wire != Wire::of_2013 && !settings_.over_tcp; }
  bool is_told_count() const { return has_channel() || settings_.over_tcp; }

  // A listener on every address knows its device only from the connections that came.
  bool is_on_iwarp() const {
    return listens() ? qps_.has_been_on_iwarp()
                     : find_endpoint({.bind = local_.value().host()}).port.is_iwarp;
  }

  result::Result measure(cm::QpMode qp, uint64_t each, const std::function<void(Session&)>& work) {
    constexpr std::array kWires{"2013", "2024", "mesh"};
    constexpr std::array kQpModes{"real", "none", "mimic"};
    Json parameters{{"connections", each * others_},
                    {"qp", kQpModes.at(static_cast<size_t>(qp))},
                    {"transport", settings_.over_tcp ? "tcp" : "rdma"},
                    {"threads", listens() ? 1 : settings_.threads},
                    {"warmup", has_channel() ? others_ : 0},
                    {"wire", kWires.at(static_cast<size_t>(settings_.wire))},
                    {"role", name_of(settings_.side)},
                    {"peers", settings_.peers},
                    {"resolve_timeout_ns", nanoseconds(settings_.link.resolve_timeout)},
                    {"resolve_retries", settings_.link.resolve_retries},
                    {"timeout_ns", nanoseconds(timeout_)}};
    if (qp == cm::QpMode::mimic)
      parameters["mimic_delay_ns"] = nanoseconds(settings_.link.mimic_delay);
    if (listens() && !is_told_count()) parameters.erase("connections");
    return measure_alone({.benchmark = "connect", .parameters = parameters}, settings_.side,
                         stop_.interrupt(), settings_.over_tcp ? std::nullopt : local_, document_,
                         work);
  }

  result::Result warm_up() {
    result::Result warm = run_pass(cm::QpMode::real, 1);
    result::Result start = measure(settings_.link.qp, settings_.connections, [](Session&) {});
    for (Fault& fault : warm.errors) {
      fault.message += ", in the warm-up";
      start.add_error(std::move(fault));
    }
    return start;
  }

  result::Result run_pass(cm::QpMode qp, uint64_t each) {
    PassSettings pass{each * others_, settings_.link, channel_ ? &*channel_ : nullptr};
    pass.link.qp = qp;
    return measure(qp, each, [&](Session& session) {
      if (settings_.over_tcp) host::reserve_descriptors(pass.connections);
      if (listens()) listen(pass);
      if (channel_)
        channel_->wait_at(Barrier::start, std::exchange(tear_down_, pass.timeout_for_busy_peer()));
      if (!listens()) {
        dial_pass(session, settings_, pass, local_.value(), listeners_);
      } else if (channel_ || settings_.over_tcp) {
        if (settings_.threads > 1)
          session.result().warn("a listener uses one thread, whatever -n is");
        accept_pass(session, settings_, pass, *acceptor_);
      } else {
        accept_for_ever(session, *acceptor_);
      }
    });
  }

  // Each pass has a listener of its own on the same port. No request comes between two passes.
  void listen(const PassSettings& pass) {
    acceptor_.reset();
    const size_t capacity = is_told_count() ? pass.connections : kMostHeld;
    if (settings_.over_tcp) {
      acceptor_ = std::make_unique<benchmarks::connect::TcpAcceptor>(local_.value(), capacity,
                                                                     kOldBacklog, pass.link, stop_);
    } else {
      acceptor_ = std::make_unique<cm::RdmaAcceptor>(local_.value(), capacity, kOldBacklog,
                                                     pass.link, qps_, stop_);
    }
    local_ = local_->with_port(acceptor_->port());
  }

  host::Address resolve(const std::string& name, int family = AF_INET) const {
    return address_of(name, timeout_, stop_, family).with_port(settings_.port);
  }

  void set_up() {
    if (settings_.over_tcp) {
      set_up_tcp();
    } else if (settings_.wire == Wire::mesh) {
      set_up_mesh();
    } else if (listens()) {
      local_ = listening_address(settings_.bind, timeout_, stop_).with_port(settings_.port);
      if (has_channel()) await_client();
    } else {
      const CmAddresses route =
          route_to({settings_.peer, settings_.port}, settings_.bind, timeout_, stop_);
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
    if (settings_.wire == Wire::mesh) join_mesh(false);
    // Until the root has closed that listener, connections would be lost in it. Ours then hangs up.
    const Deadline closed = Deadline::after(500ms);
    while (channel_ && !listens() && !channel_->has_lost_a_peer() && !closed.expired())
      stop_.sleep_until(Deadline::after(5ms));
    channel_.reset();
    if (!listens()) listeners_ = {resolve(settings_.peer)};
    const int family = listens() ? AF_INET : listeners_.front().family();
    local_ = settings_.bind.empty() ? host::Address::any(family).with_port(settings_.port)
                                    : resolve(settings_.bind, family);
  }

  // Soft-iWARP cannot listen while the channel's listener holds the TCP port. That does no harm:
  // the RDMA listener is needed only once the channel is made.
  void listen_beside_channel() {
    try {
      listen({1, settings_.link});
    } catch (const Error& error) {
      if (error.fault().error_number != EADDRINUSE || error.fault().call != "rdma_listen") throw;
    }
  }

  void await_client() {
    // This one comes first, or an early client would dial Soft-iWARP's listener and be dropped.
    const Descriptor listener = settings_.bind.empty() ? wire::listen_everywhere(settings_.port)
                                                       : wire::listen_on(resolve(settings_.bind));
    listen_beside_channel();
    channel_ = SyncChannel::gather(listener, 1, true, timeout_, stop_, [&] {
      if (!acceptor_ || !acceptor_->await(0ns)) return;
      throw Error({.message = "a client connects without a TCP channel",
                   .cause = "it is the cmtime of rdma-core 51 or older",
                   .remedy = "start this end with --wire 2013"});
    });
    // The client sends its RDMA requests to the address that it has just used.
    if (const auto used = channel_->local_address(); used && !used->is_loopback())
      local_ = used->with_port(settings_.port);
  }

  void join(const char* if_nothing_listens) {
    try {
      channel_ = SyncChannel::join({settings_.peer, settings_.port}, timeout_, stop_);
    } catch (const Error& error) {
      Fault fault = error.fault();
      if (fault.error_number == ECONNREFUSED) {
        fault.remedy = if_nothing_listens;
      } else if (fault.call_kind == CallKind::connects) {
        fault.remedy += std::string("; ") + if_nothing_listens;
      }
      throw Error(fault);
    }
  }

  // Whoever can listen on the controller's address is the root.
  void join_mesh(bool leaves_speak) {
    Descriptor listener;
    try {
      listener = wire::listen_on(resolve(settings_.peer), kOldBacklog);
    } catch (const Error& error) {
      const int reason = error.fault().error_number;
      if (reason != EADDRINUSE && reason != EADDRNOTAVAIL) throw;
      join("start a peer on the controller, with the same -C and -p");
      return;
    }
    if (leaves_speak) {
      channel_ = SyncChannel::gather(listener, settings_.peers - 1, listens(), timeout_, stop_);
    } else {
      while (!stop_.wait_for(listener.get(), Deadline::after(timeout_)) && listens()) continue;
      const Descriptor leaf = wire::accept_from(listener);
      listener.reset();
    }
  }

  void set_up_mesh() {
    const host::Address own = listening_address(settings_.bind, timeout_, stop_);
    local_ = own;
    if (listens()) listen({1, settings_.link});
    join_mesh(true);
    listeners_ = listeners_in(channel_.value().exchange(
        encode_record(listens() ? local_ : std::nullopt), settings_.peers, timeout_));
    const std::string interface = host::interface_of(own);
    for (host::Address& listener : listeners_) listener = listener.on_interface(interface);
    others_ = listens() ? settings_.peers - listeners_.size() : listeners_.size();
  }

  const Settings& settings_;
  result::Document& document_;
  Duration timeout_;
  Duration tear_down_ = timeout_;  // how long the peers may take to end the pass before
  Stop stop_;
  std::optional<host::Address> local_;
  std::vector<host::Address> listeners_;
  uint64_t others_ = 1;  // the peers in the other role
  std::optional<SyncChannel> channel_;
  cm::IdleQps qps_;
  std::unique_ptr<cm::Acceptor> acceptor_;
};

}  // namespace

void run_passes(const Settings& settings, const Interrupt& interrupt, result::Document& document,
                const OnPass& on_pass) {
  prctl(PR_SET_TIMERSLACK, 1);  // or each mimicked operation takes 50 µs longer
  CmtimePasses(settings, interrupt, document).run(on_pass);
}

}  // namespace rdmascope::compat::cmtime
