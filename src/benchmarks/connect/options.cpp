#include "benchmarks/connect/options.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/prctl.h>

#include "benchmarks/connect/rate_search.h"
#include "host/limits.h"

namespace rdmascope::benchmarks::connect {
namespace {

struct ConnectEnd {
  std::string address;
  uint32_t mtu = 0;
  /// How many connections it can hold at once.
  uint64_t room = 0;
  MESSAGE("end", address, mtu, room)
};

// An option that would do nothing is refused, never ignored.
void refuse_if(bool is_given, std::string_view option, std::string_view because,
               std::string_view remedy = "leave it out") {
  if (is_given) throw usage_error(fmt::format("--{} {}", option, because), std::string(remedy));
}

void validate_tcp(const Options& options) {
  constexpr std::string_view kBecause = "does not apply to --transport tcp";
  refuse_if(options.qp_mode() != cm::QpMode::none, "qp", kBecause);
  refuse_if(options.private_data > 0, "private-data", kBecause);
  refuse_if(!options.common.port.device.empty(), "device", kBecause,
            "choose the interface with --bind");
  refuse_if(options.common.port.gid_index.has_value(), "gid-index", kBecause);
  refuse_if(options.path.ack_timeout.has_value(), "ack-timeout", kBecause);
  refuse_if(options.path.retry_count.has_value(), "retry-count", kBecause);
}

void validate_without_qps(const Options& options) {
  constexpr std::string_view kBecause = "is set on a QP, and this run has none";
  constexpr std::string_view kRemedy = "leave it out, or use --qp real over rdma";
  refuse_if(options.path.mtu.has_value(), "mtu", kBecause, kRemedy);
  refuse_if(options.path.sl.has_value(), "sl", kBecause, kRemedy);
  refuse_if(options.path.pkey_index.has_value(), "pkey-index", kBecause, kRemedy);
  refuse_if(options.queue_depth != 1, "queue-depth", kBecause, kRemedy);
}

void validate_pace(const Options& options) {
  refuse_if(options.connections && options.duration, "connections",
            "and --duration both say how much to do", "give one of them");
  refuse_if(options.connections && options.searches(), "connections",
            "does not apply to --rate max", "give each trial's --duration");
  refuse_if(options.arrivals && !options.rate, "arrivals", "needs --rate", "add --rate N");
  refuse_if(options.hold && !options.is_sustained(), "hold", "needs --rate or --duration",
            "add --rate N");
  refuse_if(options.searches() && options.limit.empty(), "rate", "max needs --limit",
            "add --limit 'p99<50ms'");
  refuse_if(options.searches() && !options.trace.empty(), "trace", "does not apply to --rate max",
            "trace a run at the rate that it found");
  refuse_if(options.searches() && !options.profile.profile.empty(), "profile",
            "does not apply to --rate max", "profile a run at the rate that it found");
  if (!options.limit.empty()) Limit::parse(options.limit);
}

host::Address tcp_address(Session& session, const Options& options) {
  const auto bound = options.common.port.bind.empty()
                         ? std::nullopt
                         : host::Address::parse(options.common.port.bind);
  if (bound && !bound->is_any()) return *bound;
  if (const auto control = session.channel().local_address()) return control->with_port(0);
  return host::Address::parse(bound && bound->family() == AF_INET6 ? "::1" : "127.0.0.1")
      .value_or(host::Address::any(AF_INET));
}

constexpr uint64_t kHeapPad = 16 * kMiB;

uint64_t room_here(const Options& options) {
  // The kernel's search for a free port slows down sharply as they run out.
  const uint64_t ports = host::source_port_count() * 3 / 4;
  if (options.is_rdma()) return ports;
  const uint64_t reserved_files = 24 + 4 * uint64_t{options.common.threads};
  const uint64_t files = host::open_file_limit();
  // TCP's bind() takes only the odd ports without a search.
  return std::min(ports / 2, files > reserved_files ? files - reserved_files : 1);
}

// None of this changes anything outside this process.
void remove_own_delays(const Options& options) {
  // Or the heap grows by a system call every few connections.
  mallopt(M_TOP_PAD, kHeapPad);
  // Or a paced connection starts 50 µs late, and a mimicked QP takes that much longer.
  prctl(PR_SET_TIMERSLACK, 1);
  if (!options.is_rdma()) host::reserve_descriptors(options.most_at_once() + options.standing);
}

host::Address remote_address(const std::string& text, const host::Address& local) {
  const auto remote = host::Address::parse(text);
  if (!remote || remote->family() != local.family()) {
    throw Error({.message = "the two ends' addresses are not of one family",
                 .cause = "this end has " + local.host() + ", and the other " + text,
                 .remedy = "give PEER, --bind and --gid-index all in IPv4, or all in IPv6"});
  }
  return remote->on_interface(host::interface_of(local));
}

}  // namespace

void Options::validate() const {
  path.validate();
  if (!is_rdma()) validate_tcp(*this);
  if (!has_real_qps()) validate_without_qps(*this);
  refuse_if(mimic_delay && qp_mode() != cm::QpMode::mimic, "mimic-delay", "needs --qp mimic",
            "add --qp mimic");
  validate_pace(*this);
  refuse_if(trace == "-", "trace", "cannot go to standard output", "name a file");
}

Options Options::in_force() const {
  Options options = *this;
  options.qp = qp_mode();
  if (searches()) options.duration = duration.value_or(2s);
  if (!options.duration) options.connections = connection_count();
  if (options.qp == cm::QpMode::mimic) options.mimic_delay = mimic_delay.value_or(100us);
  if (is_sustained()) options.hold = hold.value_or(0s);
  if (rate) options.arrivals = arrivals.value_or(cm::Arrivals::even);
  if (is_sustained() && !rate) options.window = window.value_or(common.threads);
  // A thread needs at least one connection to itself.
  const uint32_t threads = common.threads;
  options.common.threads = std::min(
      {threads, options.connections.value_or(threads), options.window.value_or(threads), batch});
  return options;
}

uint64_t Options::most_at_once() const {
  const uint64_t wanted =
      duration || searches() ? batch : std::min<uint64_t>(batch, connection_count());
  return std::max<uint64_t>(wanted, warmup);
}

cm::LinkSettings Options::link() const {
  return {.qp = qp_mode(),
          .mimic_delay = mimic_delay.value_or(0s),
          .path = path,
          .required_gid_index = common.port.gid_index,
          .resolve_timeout = resolve_timeout,
          .resolve_retries = resolve_retries,
          .timeout = common.timeout};
}

void warm_heap(uint64_t connections) {
  // Less than librdmacm takes for an id, and in all less than free() keeps.
  constexpr uint64_t kBytesEach = kKiB;
  constexpr uint64_t kBelowMmap = 64 * kKiB;
  const uint64_t bytes = std::min(connections * kBytesEach, kHeapPad / 2);
  // Not zeros, which the allocator may give without touching them.
  const std::vector blocks(bytes / kBelowMmap, std::string(kBelowMmap, 'w'));
}

Agreement agree(Session& session, const Options& options) {
  remove_own_delays(options);
  wire::Channel& channel = session.channel();
  const bool is_server = session.side() == Side::server;
  ConnectEnd other = is_server ? channel.receive<ConnectEnd>(session.stop()) : ConnectEnd();
  const host::Address local =
      options.is_rdma() ? session.endpoint().cm_address() : tcp_address(session, options);
  const uint32_t mtu = options.is_rdma() ? session.endpoint().port.mtu_bytes() : 0;
  if (options.is_rdma() && session.endpoint().port.is_iwarp && !options.has_real_qps()) {
    throw unsupported_error("iWARP cannot connect without a QP",
                            "its connection manager moves the QP itself", "use --qp real");
  }
  const uint64_t room = room_here(options);
  channel.send(ConnectEnd{local.host(), mtu, room});
  if (!is_server) other = channel.receive<ConnectEnd>(session.stop());

  Agreement agreed{local, remote_address(other.address, local), std::min(room, other.room),
                   options.link()};
  if (options.is_rdma()) session.note_peer(agreed.remote);
  if (!options.is_rdma() && (local.is_loopback() || !host::interface_of(agreed.remote).empty()))
    session.result().settle(PathInForce{.loopback = true});
  if (options.has_real_qps()) agreed.link.path.mtu = options.path.agree_mtu(mtu, other.mtu);
  return agreed;
}

}  // namespace rdmascope::benchmarks::connect
