#include "benchmarks/connect/agreement.h"

#include <malloc.h>
#include <sys/prctl.h>

#include "host/limits.h"

namespace rdmascope::benchmarks::connect {
namespace {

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

bool uses_rdma(const Json& parameters) { return options::from_json<Options>(parameters).is_rdma(); }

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
  if (options.has_real_qps()) agreed.link.path.mtu = options.path.agree_mtu(mtu, other.mtu);
  return agreed;
}

}  // namespace rdmascope::benchmarks::connect
