#pragma once

#include <deque>

#include "host/address.h"
#include "ports/offer.h"
#include "verbs/fabric_options.h"

namespace rdmascope {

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
    /// How many it has crossed, on RoCE v2.
    std::optional<uint8_t> routers;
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

/// One end's part in showing that two ports reach each other.
struct Probe {
  enum class Role {
    asks,     // sends until it hears
    answers,  // sends once each time that it hears the peer's port, a few times at most
    calls,    // sends until its deadline, since the other end may not have heard yet
  };

  Role role = Role::asks;
  ProbeSocket* socket = nullptr;
  PortOffer peer;
  uint32_t peers_number = 0;
  std::string sends;
  /// How the secret that it waits for starts.
  std::string awaits;
  Deadline deadline = Deadline::after(24h);

  /// The whole secret, and how long after the start it came.
  std::optional<std::string> heard;
  Duration took{};
  std::optional<uint8_t> routers;
  Deadline next_send = Deadline::after(0s);
  unsigned answers = 0;
  bool owes_answer = false;

  bool is_open() const { return !heard && !deadline.expired(); }
};

/// Sends and receives one end's probes. Nothing in it waits.
class Prober {
 public:
  explicit Prober(OpenProbeSocket open) : open_(std::move(open)) {}

  /// Opened when it is first needed. Null if it cannot be: a run on that port would say why.
  ProbeSocket* socket_on(const PortOffer& own, std::optional<uint16_t> partition);
  /// Takes what has come, and sends what is due.
  void advance();

  std::deque<Probe> probes;

 private:
  OpenProbeSocket open_;
  std::map<std::tuple<std::string, uint32_t, std::optional<uint16_t>>, std::unique_ptr<ProbeSocket>>
      sockets_;
};

}  // namespace rdmascope
