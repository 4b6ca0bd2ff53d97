#include "ports/prober.h"

#include <future>

#include "datapath/completion_queues.h"
#include "datapath/receive_queue.h"
#include "datapath/region.h"
#include "datapath/route.h"
#include "datapath/sender.h"
#include "verbs/queue_pair.h"

namespace rdmascope {
namespace {

constexpr Duration kBetweenProbes = 100ms;
// With a forged source address, this is all that a client can have sent to a third host.
constexpr unsigned kMostAnswers = 8;
// A flood must not hold it for ever.
constexpr int kMostArrivalsAtOnce = 64;

bool is_from(const ProbeSocket::Arrival& arrival, const PortOffer& port) {
  return (!arrival.gid || std::memcmp(arrival.gid->raw, port.gid.raw, sizeof port.gid) == 0) &&
         arrival.lid.value_or(port.lid) == port.lid &&
         (!arrival.address || (port.address && arrival.address->same_host(*port.address)));
}

void take_arrival(Probe& probe, const ProbeSocket::Arrival& arrival) {
  if (probe.role == Probe::Role::answers) {
    if (!is_from(arrival, probe.peer)) return;
    probe.owes_answer = probe.answers < kMostAnswers;
  }
  // Without ARP, Soft-RoCE hands a port its own packets.
  if (probe.heard || (probe.role == Probe::Role::asks && arrival.secret == probe.sends)) return;
  probe.heard = arrival.secret;
  probe.routers = arrival.routers;
  probe.took = probe.deadline.wait() - probe.deadline.remaining();
}

bool is_due(const Probe& probe) {
  if (probe.role == Probe::Role::answers) return probe.owes_answer;
  return probe.next_send.expired() && !probe.deadline.expired() &&
         (probe.role == Probe::Role::calls || !probe.heard);
}

using datapath::PortAddress;
using datapath::Route;
using datapath::Slots;

constexpr const datapath::Transport& kProbeTransport =
    *std::ranges::find(datapath::kTransports, IBV_QPT_UD, &datapath::Transport::qp_type);

// Together one page.
constexpr uint32_t kProbeDepth = 32;
constexpr uint32_t kProbeReceiveBytes = sizeof(ibv_grh) + kProbeBytes;

// Over IPv4 the last 20 bytes are the IP header, and the rest is undefined.
ibv_gid source_in(std::span<const std::byte, sizeof(ibv_grh)> header, bool is_ipv4) {
  constexpr size_t kIpv4SourceAt = 32;
  ibv_gid gid{};
  if (is_ipv4) {
    gid.raw[10] = gid.raw[11] = UINT8_MAX;
    std::memcpy(&gid.raw[12], &header[kIpv4SourceAt], sizeof(in_addr));
  } else {
    std::memcpy(&gid, &header[offsetof(ibv_grh, sgid)], sizeof gid);
  }
  return gid;
}

// The sender asks for a TTL of 255, but its kernel may put its route's in place of that.
uint8_t routers_in(std::span<const std::byte, sizeof(ibv_grh)> header, bool is_ipv4) {
  constexpr size_t kIpv4TtlAt = 28;
  const auto left =
      static_cast<uint8_t>(header[is_ipv4 ? kIpv4TtlAt : offsetof(ibv_grh, hop_limit)]);
  return static_cast<uint8_t>((left > 128 ? 255 : left > 64 ? 128 : 64) - left);
}

class DatagramProbeSocket final : public ProbeSocket {
 public:
  DatagramProbeSocket(const PortOffer& own, std::optional<uint16_t> partition,
                      const verbs::PathOptions& path, const Stop& stop)
      : path_{.tos = path.tos, .sl = path.sl},
        device_(own.device()),
        endpoint_(own.endpoint_on(device_, partition)),
        address_(PortAddress::of(endpoint_)),
        pd_(verbs::allocate_pd(device_.context())),
        region_(*pd_, uint64_t{kProbeDepth} * (kProbeReceiveBytes + kProbeBytes),
                IBV_ACCESS_LOCAL_WRITE, stop),
        completions_(device_.context(), static_cast<uint64_t>(device_.limits().max_cqe),
                     {.entries_per_qp = uint64_t{2} * kProbeDepth}),
        qp_(verbs::create_qp(*pd_, {.type = kProbeTransport.qp_type,
                                    .cq = &completions_.for_qp(0),
                                    .send_depth = kProbeDepth,
                                    .receive_depth = kProbeDepth})),
        receives_(qp_.get(), nullptr,
                  {.depth = kProbeDepth,
                   .bytes = kProbeReceiveBytes,
                   .slots = receive_slots(),
                   .keeps_data = true}) {
    Route(endpoint_, address_, address_, path_, kProbeTransport).join(*qp_, 0);
    receives_.post_all();
  }

  uint32_t number() const override { return qp_->qp_num; }

  bool send(const PortOffer& to, uint32_t number, std::string_view secret) override {
    ibv_ah* const ah = handle_for(to);
    if (ah == nullptr || posted_ - completed_ == kProbeDepth) return false;
    const Slots slot = region_.slots(
        uint64_t{kProbeDepth} * kProbeReceiveBytes + posted_ % kProbeDepth * kProbeBytes, 0);
    std::memcpy(slot.first, secret.data(), std::min(secret.size(), kProbeBytes));
    datapath::Sender sender(*qp_, {.size = kProbeBytes}, slot,
                            {.qp_number = number, .ah = ah, .qkey = datapath::kDatagramKey});
    sender.begin(1, 0);
    sender.post_batch(1);
    ++posted_;
    return true;
  }

  std::optional<Arrival> receive() override {
    std::array<ibv_wc, 1> found{};
    while (!completions_.poll(found).empty()) {
      const ibv_wc& completion = found[0];
      const datapath::WorkId id{completion.wr_id};
      if (!id.is_receive()) ++completed_;
      if (!id.is_receive() || completion.status != IBV_WC_SUCCESS) continue;
      Arrival arrival = read(completion, receive_slots().at(id.slot()));
      receives_.repost(id.slot());
      return arrival;
    }
    return {};
  }

 private:
  struct Way {
    verbs::Ah ah;
    std::future<verbs::Ah> pending;
  };

  Slots receive_slots() const { return region_.slots(0, kProbeReceiveBytes); }

  // On RoCE the kernel waits a second for an ARP reply that may never come, so each has a thread.
  ibv_ah* handle_for(const PortOffer& to) {
    Way& way = ways_[{std::to_array(to.gid.raw), to.lid}];
    try {
      if (!way.ah && !way.pending.valid()) {
        // The peer's port may insist on a global route header, and none minds one.
        const PortAddress remote{
            .lid = to.lid, .gid = to.gid, .mtu_bytes = address_.mtu_bytes, .needs_gid = true};
        const Route route(endpoint_, address_, remote, path_, kProbeTransport);
        way.pending = std::async(std::launch::async, [this, route] { return make_handle(route); });
      }
      if (!way.ah && way.pending.wait_for(0s) == std::future_status::ready)
        way.ah = way.pending.get();
    } catch (const std::exception&) {
      return nullptr;  // The next send asks again.
    }
    return way.ah.get();
  }

  verbs::Ah make_handle(const Route& route) const {
    // Only a neighbour that has answered another context may then hold this one's lock.
    if (endpoint_.port.provider().locks_address_handles)
      route.create_ah(*verbs::allocate_pd(verbs::Device(device_.name()).context()));
    return route.create_ah(*pd_);
  }

  Arrival read(const ibv_wc& completion, const std::byte* bytes) const {
    Arrival arrival;
    if (completion.byte_len != kProbeReceiveBytes) return arrival;
    arrival.secret.assign(reinterpret_cast<const char*>(bytes) + sizeof(ibv_grh), kProbeBytes);
    const std::span<const std::byte, sizeof(ibv_grh)> header(bytes, sizeof(ibv_grh));
    const verbs::Fabric fabric = endpoint_.port.fabric();
    if (fabric == verbs::Fabric::roce) {
      const bool is_routable = endpoint_.gid.type == IBV_GID_TYPE_ROCE_V2;
      const bool is_ipv4 = is_routable && address_.family() == AF_INET;
      arrival.gid = source_in(header, is_ipv4);
      if (is_routable) arrival.routers = routers_in(header, is_ipv4);
    } else if (fabric == verbs::Fabric::infiniband) {
      const bool has_header = (completion.wc_flags & IBV_WC_GRH) != 0;
      if (has_header && datapath::crosses_router(address_.gid, source_in(header, false))) {
        arrival.gid = source_in(header, false);
      } else {
        arrival.lid = completion.slid;
      }
    }
    return arrival;
  }

  verbs::PathOptions path_;
  verbs::Device device_;
  verbs::Endpoint endpoint_;
  PortAddress address_;
  verbs::Pd pd_;
  datapath::Region region_;
  datapath::CompletionQueues completions_;
  std::map<std::pair<std::array<uint8_t, sizeof(ibv_gid)>, uint16_t>, Way> ways_;
  verbs::Qp qp_;
  datapath::ReceiveQueue receives_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
};

class UdpProbeSocket final : public ProbeSocket {
 public:
  UdpProbeSocket(const host::Address& address, std::string interface)
      : interface_(std::move(interface)),
        socket_(socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    // Before Linux 5.7 only root may name the interface, and the address must then do.
    setsockopt(socket_.get(), SOL_SOCKET, SO_BINDTODEVICE, interface_.data(),
               static_cast<socklen_t>(interface_.size()));
    const host::Address own = address.on_interface(interface_).with_port(0);
    if (!socket_ || bind(socket_.get(), own.get(), own.size()) != 0)
      throw call_error("could not open a socket for probes", "bind");
  }

  uint32_t number() const override {
    const auto bound = host::Address::local_end(socket_.get());
    return bound ? bound->port() : 0;
  }

  bool send(const PortOffer& to, uint32_t number, std::string_view secret) override {
    if (!to.address) return false;
    const host::Address target =
        to.address->on_interface(interface_).with_port(static_cast<uint16_t>(number));
    return sendto(socket_.get(), secret.data(), secret.size(), 0, target.get(), target.size()) > 0;
  }

  std::optional<Arrival> receive() override {
    std::array<char, kProbeBytes> bytes{};
    sockaddr_in6 sender{};
    socklen_t size = sizeof sender;
    const ssize_t count = recvfrom(socket_.get(), bytes.data(), bytes.size(), 0,
                                   reinterpret_cast<sockaddr*>(&sender), &size);
    if (count < 0) return {};
    return Arrival{.secret = {bytes.data(), static_cast<size_t>(count)},
                   .address = host::Address::from(reinterpret_cast<const sockaddr&>(sender))};
  }

 private:
  std::string interface_;
  Descriptor socket_;
};

}  // namespace

ProbeSocket* Prober::socket_on(const PortOffer& own, std::optional<uint16_t> partition) {
  const auto [entry, is_new] = sockets_.try_emplace({own.title(), own.gid_index, partition});
  try {
    if (is_new) entry->second = open_(own, partition);
  } catch (const Error&) {
    return nullptr;
  }
  return entry->second.get();
}

void Prober::advance() {
  for (const auto& [key, socket] : sockets_) {
    for (int count = 0; socket && count < kMostArrivalsAtOnce; ++count) {
      const auto arrival = socket->receive();
      if (!arrival) break;
      for (Probe& probe : probes) {
        if (probe.socket == socket.get() && arrival->secret.starts_with(probe.awaits))
          take_arrival(probe, *arrival);
      }
    }
  }
  for (Probe& probe : probes) {
    if (probe.socket == nullptr || !is_due(probe) ||
        !probe.socket->send(probe.peer, probe.peers_number, probe.sends))
      continue;
    probe.next_send = Deadline::after(kBetweenProbes);
    probe.owes_answer = false;
    ++probe.answers;
  }
}

OpenProbeSocket probe_sockets(const verbs::PathOptions& path, const Stop& stop) {
  return [path, &stop](const PortOffer& own,
                       std::optional<uint16_t> partition) -> std::unique_ptr<ProbeSocket> {
    if (own.fabric == verbs::Fabric::iwarp) {
      return std::make_unique<UdpProbeSocket>(own.address.value_or(host::Address::any(AF_INET)),
                                              own.interface);
    }
    return std::make_unique<DatagramProbeSocket>(own, partition, path, stop);
  };
}

}  // namespace rdmascope
