#pragma once

#include <map>

#include "datapath/probe_socket.h"
#include "mesh/allow_list.h"
#include "mesh/probe.h"
#include "run/kept_port.h"

namespace rdmascope::mesh {

/// A member's half of the probes that show which ports reach each other. Nothing in it waits.
class Prober {
 public:
  /// Both must outlive it.
  Prober(const AllowList& allowed, const Stop& stop) : allowed_(allowed), stop_(stop) {}

  /// Gives what the other ends must send to; nothing if the tables alone must say for this port.
  std::optional<uint32_t> open(uint32_t offer, const KeptPort& port,
                               std::optional<uint16_t> partition, const verbs::PathOptions& path);

  /// Takes the root's order, in place of the last. Throws if it is malformed.
  void begin(const Json& order);
  void end() { pairs_.clear(); }
  /// Sends and receives. Gives the findings, once, when all are in. It goes on sending after that,
  /// since the other ends may not have heard yet.
  std::optional<Json> advance();
  /// How long advance() can be left alone.
  Duration pause() const;

 private:
  struct ProbedPort {
    const KeptPort* port = nullptr;
    std::unique_ptr<datapath::ProbeSocket> socket;
  };
  struct Pair {
    ProbedPort* own = nullptr;
    datapath::PortOffer peer;
    uint32_t peers_number = 0;
    std::string secret;
    Deadline deadline = Deadline::after(0s);
    Deadline next_send = Deadline::after(0s);
    bool sends = false;
    std::optional<Duration> heard_after;
  };

  Pair read_pair(const Json& sent, const std::string& secret);
  Json findings() const;

  const AllowList& allowed_;
  const Stop& stop_;
  std::map<uint32_t, ProbedPort> ports_;
  std::vector<Pair> pairs_;
  Deadline begun_ = Deadline::after(0s);
  bool has_reported_ = false;
};

}  // namespace rdmascope::mesh
