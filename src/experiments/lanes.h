#pragma once

#include "datapath/qp_group.h"
#include "datapath/route.h"
#include "host/routes.h"
#include "ports/offer.h"
#include "wire/channel.h"

namespace rdmascope::experiments {

// Two ends send each other a few packets, and count what arrives. Both go through the same steps:
//
//     End                                  once
//     Round, from the client; LaneNumbers; Joined; Sent; Outcome, from the server

constexpr uint32_t kSmallPacket = 8;

/// A stream of packets in each direction, which differs from another in one thing.
struct Lane {
  /// Only a datagram shows the class with which it has arrived. A broadcast needs no ARP.
  enum class Kind { connected, datagram, plain_udp, broadcast };

  Kind kind = Kind::connected;
  uint32_t label = 0;
  uint8_t tos = 0;
  /// Places among the client's addresses and the server's.
  std::array<uint32_t, 2> addresses{};
  /// By size, how many.
  std::vector<std::pair<uint32_t, uint32_t>> packets;
  FIELDS(kind, label, tos, addresses, packets)
};

/// Only a round's first lane may broadcast, and only this, since all on the link hear it.
inline const Lane kBroadcastLane{.kind = Lane::Kind::broadcast, .packets = {{kSmallPacket, 2}}};

/// The last has no lanes.
struct Round {
  std::vector<Lane> lanes;
  /// The silence after which a packet counts as lost.
  Duration patience{};
  MESSAGE("lanes", lanes, patience)
};

/// What one end has done and seen on a lane. The counts are in the order of its sizes.
struct LaneCounts {
  std::vector<uint32_t> sent;
  std::vector<uint32_t> arrived;
  std::optional<uint8_t> tos;
  /// Its QP has been joined, and has taken all that it was given to send.
  bool has_listened = false;
  FIELDS(sent, arrived, tos, has_listened)
};

/// One end's side of a round.
struct Outcome {
  std::vector<LaneCounts> lanes;
  /// Why it could not join its QPs between the first addresses.
  std::optional<Fault> refusal;
  host::Way way;
  /// An interface without RDMA, by which it would send to the other port's routable address.
  std::string plain_interface;
  /// Why a port that may be the right one was not to be had.
  std::optional<Fault> closed_port;
  MESSAGE("counted", lanes, refusal, way, plain_interface, closed_port)
};

struct End {
  std::string host;
  /// Those of its port, and first the one in question.
  PortOffers addresses;
  datapath::PortAddress port;
  bool has_uc = false;
  bool is_roce_v1 = false;
  MESSAGE("end", host, addresses, port, has_uc, is_roce_v1)
};

/// What one end brings.
struct Bench {
  wire::Channel& channel;
  Side side;
  const Stop& stop;
  std::shared_ptr<datapath::OpenDevice> device;
  verbs::Endpoint endpoint;
  /// As its End has them.
  PortOffers addresses;
  verbs::PathOptions path;
  /// Where a server may not send, it only answers each packet that arrives with one of its size.
  std::function<bool(const PortOffer&)> may_send = [](const PortOffer&) { return true; };
};

/// By side.
using Ends = std::array<End, 2>;
Ends meet(const Bench& bench);

/// This end's half. It sends at under 1% of the link's rate.
Outcome run_round(const Bench& bench, const Ends& ends, const Round& round);

}  // namespace rdmascope::experiments
