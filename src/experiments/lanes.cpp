#include "experiments/lanes.h"

#include <future>
#include <numeric>

#include "datapath/receive_queue.h"
#include "datapath/sender.h"
#include "diagnosis/explain.h"
#include "host/sysfs.h"
#include "verbs/queue_pair.h"

namespace rdmascope::experiments {
namespace {

// These bound what a client can have a server make and send.
constexpr size_t kMostLanes = 80;
constexpr uint32_t kMostPacketsOfALane = 256;
constexpr uint32_t kLargestPacket = 4096;
constexpr Duration kMostPatience = 2s;

constexpr double kShareOfTheLink = 0.005;
constexpr double kMostBitsPerSecond = 50e6;
constexpr uint32_t kHeaderBytes = 102;
/// 4 s. Where RC stands in for UC, it must not give up and flush its receives within a round.
constexpr uint8_t kPatientAckTimeout = 20;

struct LaneNumbers {
  std::vector<uint32_t> numbers;
  MESSAGE("numbers", numbers)
};

struct Joined {
  MESSAGE("joined")
};

struct Sent {
  uint64_t packets = 0;
  MESSAGE("sent", packets)
};

uint32_t packets_of(const Lane& lane) {
  uint64_t count = 0;
  for (const auto& [size, packets] : lane.packets) {
    count += packets;
    if (size == 0 || size > kLargestPacket || count > kMostPacketsOfALane)
      throw protocol_error("it asks for too many probes");
  }
  return std::max(static_cast<uint32_t>(count), 1U);
}

const datapath::Transport& transport_named(std::string_view name) {
  return *std::ranges::find(datapath::kTransports, name, &datapath::Transport::name);
}

/// One end of all the lanes of a round.
class Lanes {
 public:
  Lanes(const Bench& bench, const Ends& ends, const std::vector<Lane>& lanes)
      : bench_(bench),
        peer_(ends[bench.side == Side::client ? 1 : 0]),
        own_(ends[bench.side == Side::client ? 0 : 1]),
        lanes_(lanes),
        region_(bench.device->pd(), 3 * kSlotBytes, IBV_ACCESS_LOCAL_WRITE, bench.stop),
        completions_(
            bench.device->device().context(),
            static_cast<uint64_t>(bench.endpoint.port.limits.max_cqe),
            {.qps = lanes.size(),
             .entries_per_qp = 2 * uint64_t{packets_of(std::ranges::max(lanes, {}, packets_of))}}),
        ends_(lanes.size()) {
    for (uint32_t index = 0; const Lane& lane : lanes) {
      const std::vector<uint32_t> none(lane.packets.size());
      outcome.lanes.push_back({none, none});
      numbers.numbers.push_back(lane.kind >= Lane::Kind::plain_udp ? open_socket(index)
                                                                   : make_qp(index));
      ends_[index++].may_send =
          lane.kind == Lane::Kind::broadcast || bench.may_send(peers_address(lane));
    }
  }

  // The kernel waits a second for a neighbour that does not answer, so each pair has a thread.
  void join(const LaneNumbers& peers) {
    wire::require_length(peers.numbers, lanes_.size());
    std::map<std::array<uint32_t, 2>, std::vector<uint32_t>> by_addresses;
    for (uint32_t index = 0; index < lanes_.size(); ++index)
      by_addresses[lanes_[index].addresses].push_back(index);
    std::vector<std::future<void>> joins;
    joins.reserve(by_addresses.size());
    for (const auto& entry : by_addresses) {
      joins.push_back(std::async(std::launch::async, [&] {
        try {
          for (const uint32_t index : entry.second) join(index, peers.numbers[index]);
        } catch (const Error& error) {
          if (entry.first[0] + entry.first[1] == 0) outcome.refusal = error.fault();
        }
      }));
    }
    for (std::future<void>& one : joins) one.get();
  }

  /// Gives the bytes of what it has sent, which are about `most` unless it has no more.
  uint64_t send(uint64_t most) {
    uint64_t bytes = 0;
    for (size_t idle = 0; idle < lanes_.size() && bytes < most;
         next_ = (next_ + 1) % lanes_.size()) {
      const uint32_t size = send_on(next_);
      bytes += size == 0 ? 0 : size + kHeaderBytes;
      idle = size == 0 ? idle + 1 : 0;
    }
    return bytes;
  }

  /// Gives how many have arrived since the last call.
  uint64_t collect() {
    const uint64_t before = arrived_;
    std::array<ibv_wc, 16> found{};
    for (auto some = completions_.poll(found); !some.empty(); some = completions_.poll(found)) {
      for (const ibv_wc& completion : some) take(completion);
    }
    for (uint32_t index = 0; index < ends_.size(); ++index) {
      const int socket = ends_[index].socket.get();
      for (uint32_t count = 0; socket >= 0 && count < kMostPacketsOfALane; ++count) {
        const ssize_t size = recv(socket, nullptr, 0, MSG_TRUNC);
        if (size < 0) break;
        count_arrival(index, static_cast<size_t>(size));
      }
    }
    return arrived_ - before;
  }

  LaneNumbers numbers;
  Outcome outcome;
  uint64_t sent = 0;

 private:
  static constexpr uint32_t kSlotBytes = kLargestPacket + sizeof(ibv_grh);

  struct LaneEnd {
    verbs::Ah ah;
    verbs::Qp qp;
    Descriptor socket;
    uint32_t peers_number = 0;
    bool may_send = false;
    bool is_joined = false;
  };

  const PortOffer& own_address(const Lane& lane) const {
    return bench_.addresses.at(lane.addresses[bench_.side == Side::client ? 0 : 1]);
  }
  const PortOffer& peers_address(const Lane& lane) const {
    return peer_.addresses.at(lane.addresses[bench_.side == Side::client ? 1 : 0]);
  }
  const datapath::Transport& transport_of(const Lane& lane) const {
    if (lane.kind == Lane::Kind::datagram) return transport_named("ud");
    return transport_named(own_.has_uc && peer_.has_uc ? "uc" : "rc");
  }
  /// One to send from, one for datagrams, whose header is read, and one for the rest.
  datapath::Slots slot(uint32_t number) const {
    return region_.slots(uint64_t{number} * kSlotBytes, 0);
  }

  uint32_t make_qp(uint32_t index) {
    const uint32_t depth = packets_of(lanes_[index]);
    ends_[index].qp =
        verbs::create_qp(bench_.device->pd(), {.type = transport_of(lanes_[index]).qp_type,
                                               .cq = &completions_.for_qp(index),
                                               .send_depth = depth,
                                               .receive_depth = depth});
    return ends_[index].qp->qp_num;
  }

  // One that cannot be bound sends nothing, and so shows nothing.
  uint32_t open_socket(uint32_t index) {
    const PortOffer& own = own_address(lanes_[index]);
    const int broadcasts = lanes_[index].kind == Lane::Kind::broadcast ? 1 : 0;
    const host::Address address =
        own.address && broadcasts == 0 ? *own.address : host::Address::any(AF_INET);
    const host::Address local = address.on_interface(own.interface).with_port(0);
    Descriptor made(socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    setsockopt(made.get(), SOL_SOCKET, SO_BINDTODEVICE, own.interface.data(),
               static_cast<socklen_t>(own.interface.size()));
    setsockopt(made.get(), SOL_SOCKET, SO_BROADCAST, &broadcasts, sizeof broadcasts);
    if (bind(made.get(), local.get(), local.size()) != 0) return 0;
    ends_[index].socket = std::move(made);
    return host::Address::local_end(ends_[index].socket.get()).value_or(local).port();
  }

  void join(uint32_t index, uint32_t peers_number) {
    const Lane& lane = lanes_[index];
    LaneEnd& end = ends_[index];
    const PortOffer& own = own_address(lane);
    const PortOffer& peer = peers_address(lane);
    end.peers_number = peers_number;
    if (lane.kind == Lane::Kind::broadcast) {
      end.is_joined = peers_number != 0;
    } else if (lane.kind == Lane::Kind::plain_udp) {
      const host::Address target = peer.address.value_or(host::Address::any(AF_INET))
                                       .on_interface(own.interface)
                                       .with_port(static_cast<uint16_t>(peers_number));
      end.is_joined =
          peers_number != 0 && connect(end.socket.get(), target.get(), target.size()) == 0;
    } else {
      verbs::Endpoint endpoint = bench_.endpoint;
      endpoint.gid.index = own.gid_index;
      std::array ports{own_.port, peer_.port};
      ports[0].gid = own.gid;
      ports[1].gid = peer.gid;
      ports[1].lid = peer.lid;
      verbs::PathOptions path = bench_.path;
      if (lane.tos != path.tos.value_or(0)) path.tos = lane.tos;
      path.ack_timeout = kPatientAckTimeout;
      datapath::Route route(endpoint, ports[0], ports[1], path, transport_of(lane));
      if (lane.label != 0) route.set_flow_label(lane.label & IB_GRH_FLOWLABEL_MASK);
      route.join(*end.qp, peers_number);
      end.ah = route.create_ah(bench_.device->pd());
      datapath::ReceiveQueue(end.qp.get(), nullptr,
                             {index, packets_of(lane), kSlotBytes, slot(end.ah ? 1 : 2)})
          .post_all();
      end.is_joined = true;
    }
    outcome.lanes[index].has_listened = end.is_joined;
  }

  /// Gives the size; 0 if none is due.
  uint32_t send_on(size_t index) {
    LaneEnd& end = ends_[index];
    LaneCounts& counts = outcome.lanes[index];
    for (size_t place = 0; end.is_joined && place < counts.sent.size(); ++place) {
      const auto [size, packets] = lanes_[index].packets[place];
      if (counts.sent[place] >= (end.may_send ? packets : counts.arrived[place])) continue;
      if (lanes_[index].kind == Lane::Kind::broadcast) {
        const sockaddr_in all{
            AF_INET, htons(static_cast<uint16_t>(end.peers_number)), {INADDR_BROADCAST}, {}};
        sendto(end.socket.get(), slot(0).first, size, 0, reinterpret_cast<const sockaddr*>(&all),
               sizeof all);
      } else if (end.socket) {
        ::send(end.socket.get(), slot(0).first, size, 0);
      } else {
        datapath::Sender sender(*end.qp, {.qp_index = static_cast<uint32_t>(index), .size = size},
                                slot(0),
                                {end.peers_number, 0, 0, end.ah.get(), datapath::kDatagramKey});
        sender.begin(1, 0);
        sender.post_batch(1);
      }
      ++counts.sent[place];
      ++sent;
      return size;
    }
    return 0;
  }

  void take(const ibv_wc& completion) {
    const datapath::WorkId id{completion.wr_id};
    const uint32_t index = id.qp_index();
    if (completion.status != IBV_WC_SUCCESS) outcome.lanes.at(index).has_listened = false;
    if (completion.status != IBV_WC_SUCCESS || !id.is_receive()) return;
    const bool is_datagram = ends_.at(index).ah != nullptr;
    count_arrival(index, completion.byte_len - (is_datagram ? sizeof(ibv_grh) : 0));
    if (!is_datagram || !bench_.endpoint.port.is_roce() || own_.is_roce_v1) return;
    // Over IPv4 the last 20 bytes are the IP header.
    constexpr size_t kIpv4TosAt = 21;
    const auto* header = reinterpret_cast<const uint8_t*>(slot(1).first);
    outcome.lanes[index].tos = own_.port.family() == AF_INET
                                   ? header[kIpv4TosAt]
                                   : static_cast<uint8_t>(header[0] << 4 | header[1] >> 4);
  }

  void count_arrival(uint32_t index, size_t size) {
    for (size_t place = 0; const auto& [its_size, packets] : lanes_[index].packets) {
      uint32_t& arrived = outcome.lanes[index].arrived[place++];
      if (its_size != size || arrived == packets) continue;
      ++arrived;
      ++arrived_;
    }
  }

  const Bench& bench_;
  const End& peer_;
  const End& own_;
  const std::vector<Lane>& lanes_;
  datapath::Region region_;
  datapath::CompletionQueues completions_;
  std::vector<LaneEnd> ends_;
  size_t next_ = 0;
  uint64_t arrived_ = 0;
};

void read_tables(const PortOffers& own, const PortOffers& peer, Outcome& outcome) {
  const auto way_between = [](const PortOffer& from, const PortOffer& to) {
    return from.address && to.address
               ? host::way_between({from.interface, *from.address}, *to.address)
               : host::Way();
  };
  outcome.way = way_between(own[0], peer[0]);
  const auto target = std::ranges::find(peer, false, &PortOffer::is_link_local);
  const bool is_in_touch = !outcome.way.neighbour.value_or("").empty() && !own[0].is_link_local();
  if (is_in_touch || !own[0].address || target == peer.end() || !target->address) return;
  if (!outcome.way.gateway.empty() && outcome.way.neighbour == "")
    outcome.way.other_neighbour = host::find_live_neighbour({own[0].interface, *own[0].address});
  const std::vector<verbs::Port> ports = verbs::survey_ports();
  const auto usual = host::source_toward(*target->address);
  const auto has_it = [&](const verbs::Port& port) { return port.has_address(*usual); };
  if (usual && std::ranges::none_of(ports, has_it)) {
    outcome.closed_port = host::trouble_of_own_nodes(host::interface_of(*usual));
    // Most hosts have a default route by an interface that was never meant for RDMA.
    if (!outcome.closed_port &&
        (own[0].is_link_local() || !host::takes_default_route(*usual, *target->address)))
      outcome.plain_interface = host::interface_of(*usual);
  }
  if (!outcome.closed_port && outcome.plain_interface.empty())
    outcome.closed_port = trouble_of_idle_ports(ports, own[0].interface);
  // An address that is link-local or has no route is a last resort. Why would no other do?
  if (!own[0].is_link_local() && outcome.way.reach <= host::Reach::through_gateway) return;
  for (const PortOffer& source : own) {
    if (source.is_link_local() || !source.address ||
        source.address->family() != target->address->family())
      continue;
    host::Way way = way_between(source, *target);
    if (way.reach != host::Reach::none || (way.vrf.empty() && !own[0].is_link_local())) continue;
    outcome.way = std::move(way);
    return;
  }
}

}  // namespace

Ends meet(const Bench& bench) {
  const verbs::Provider& provider = bench.endpoint.port.provider();
  End own{host::name(), bench.addresses, datapath::PortAddress::of(bench.endpoint),
          provider.name != "other" && provider.transports.find("uc") != std::string_view::npos,
          bench.endpoint.gid.type == IBV_GID_TYPE_ROCE_V1};
  End peer = bench.channel.exchange(own, bench.stop);
  if (peer.addresses.empty() || peer.addresses.size() > kMostOffers)
    throw protocol_error("it lists no address, or too many");
  peer.host = fmt::format("{:.100}", peer.host);
  if (bench.side == Side::server) std::swap(own, peer);
  return {std::move(own), std::move(peer)};
}

Outcome run_round(const Bench& bench, const Ends& ends, const Round& round) {
  if (round.lanes.size() > kMostLanes) throw protocol_error("it asks for too many probes");
  for (const Lane& lane : round.lanes) {
    if (lane.kind == Lane::Kind::broadcast &&
        (&lane != round.lanes.data() || lane.packets != kBroadcastLane.packets))
      throw protocol_error("it asks for too many probes");
    if (lane.addresses[0] >= ends[0].addresses.size() ||
        lane.addresses[1] >= ends[1].addresses.size())
      throw protocol_error("it names an address that was not offered");
  }
  Lanes lanes(bench, ends, round.lanes);
  lanes.join(bench.channel.exchange(lanes.numbers, bench.stop));
  bench.channel.exchange(Joined(), bench.stop);

  const double line_rate = bench.endpoint.port.line_rate;
  const double bits_per_second = line_rate > 0
                                     ? std::min(kShareOfTheLink * line_rate, kMostBitsPerSecond)
                                     : kMostBitsPerSecond;
  // A server that only answers cannot know that it has ended until it has heard all.
  const bool answers =
      !std::ranges::all_of(ends[0].addresses, bench.may_send) && bench.side == Side::server;
  Deadline silence = Deadline::after(std::min(round.patience, kMostPatience));
  std::optional<Sent> peers;
  uint64_t arrived = 0;
  for (bool has_told = false;;) {
    // The silence counts only if nothing is found after it, since this process may have been held
    // up.
    const bool was_silent = peers && silence.expired();
    const uint64_t more = lanes.collect();
    arrived += more;
    const uint64_t bytes = lanes.send(static_cast<uint64_t>(bits_per_second / 8000));
    if (more > 0 || !peers) silence.renew();
    if (!peers) peers = bench.channel.try_receive<Sent>();
    const bool has_heard_all = peers && (arrived >= peers->packets || (was_silent && more == 0));
    if (bytes == 0 && (has_heard_all || !answers) && !std::exchange(has_told, true))
      bench.channel.send(Sent{lanes.sent});
    if (has_told && has_heard_all) break;
    const auto pause =
        Duration(static_cast<int64_t>(8e9 * static_cast<double>(bytes) / bits_per_second));
    bench.stop.sleep_until(Deadline::after(std::max<Duration>(pause, bytes > 0 ? 1ms : 2ms)));
  }

  if (bench.endpoint.port.is_roce())
    read_tables(bench.addresses, ends[bench.side == Side::client ? 1 : 0].addresses, lanes.outcome);
  if (auto& refusal = lanes.outcome.refusal) refusal = diagnosis::explain(*refusal);
  return std::move(lanes.outcome);
}

}  // namespace rdmascope::experiments
