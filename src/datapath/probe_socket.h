#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/stop.h"
#include "datapath/port_offer.h"

namespace rdmascope::datapath {

/// All that a probe carries is a secret of this many bytes.
constexpr size_t kProbeBytes = 32;
/// The kernel may take a second at each end to find a new neighbour, so a shorter silence does not
/// show that a path is dead, whatever --timeout says.
constexpr Duration kConclusiveSilence = 2500ms;

/// Sends and receives probes on one port. Nothing in it waits, and a probe may be lost.
class ProbeSocket {
 public:
  struct Arrival {
    std::string secret;
    /// Where it came from, as far as the fabric tells.
    std::optional<ibv_gid> gid;
    std::optional<uint16_t> lid;
    std::optional<host::Address> address;
  };

  virtual ~ProbeSocket() = default;
  /// What a peer sends to: a QP's number, or a UDP port.
  virtual uint32_t number() const = 0;
  /// False if it could not leave, as while the peer's hardware address is being looked up.
  virtual bool send(const PortOffer& to, uint32_t number, std::string_view secret) = 0;
  virtual std::optional<Arrival> receive() = 0;
};

/// Throws if the port cannot be used.
using OpenProbeSocket = std::function<std::unique_ptr<ProbeSocket>(
    const PortOffer&, std::optional<uint16_t> partition)>;

/// A UD queue pair; on iWARP, which has none, a UDP socket on the port's interface.
OpenProbeSocket probe_sockets(const verbs::PathOptions& path, const Stop& stop);
std::unique_ptr<ProbeSocket> open_udp_probe_socket(const PortOffer& own);

/// One end's sockets, each opened when it is first needed.
class ProbeSockets {
 public:
  ProbeSockets(const PortOffers& own, OpenProbeSocket open) : own_(own), open_(std::move(open)) {}

  /// Null if it cannot be opened. A run on that port would say why.
  ProbeSocket* at(size_t offer, std::optional<uint16_t> partition) {
    const auto [entry, is_new] = sockets_.try_emplace({offer, partition});
    try {
      if (is_new) entry->second = open_(own_.at(offer), partition);
    } catch (const Error&) {
      return nullptr;
    }
    return entry->second.get();
  }

  /// Calls `take(socket, arrival)` for what has come, but not for ever under a flood.
  void receive_all(const std::function<void(ProbeSocket&, const ProbeSocket::Arrival&)>& take) {
    constexpr int kMostAtOnce = 64;
    for (const auto& [key, socket] : sockets_) {
      for (int count = 0; socket && count < kMostAtOnce; ++count) {
        const auto arrival = socket->receive();
        if (!arrival) break;
        take(*socket, *arrival);
      }
    }
  }

 private:
  const PortOffers& own_;
  OpenProbeSocket open_;
  std::map<std::pair<size_t, std::optional<uint16_t>>, std::unique_ptr<ProbeSocket>> sockets_;
};

}  // namespace rdmascope::datapath
