#include "ports/prober.h"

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
  if (probe.heard) return;
  probe.heard = arrival.secret;
  probe.took = probe.deadline.wait() - probe.deadline.remaining();
}

bool is_due(const Probe& probe) {
  if (probe.role == Probe::Role::answers) return probe.owes_answer;
  return probe.next_send.expired() && !probe.deadline.expired() &&
         (probe.role == Probe::Role::calls || !probe.heard);
}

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

}  // namespace rdmascope
