#include "compat/cmtime/sync_channel.h"

#include <fmt/format.h>

#include <cstring>

#include "base/units.h"
#include "compat/common.h"
#include "wire/socket.h"

namespace rdmascope::compat::cmtime {
namespace {

enum Role : uint32_t { connects, listens };

struct Record {
  sockaddr_storage address;
  uint32_t role;
  uint32_t padding;
};
static_assert(sizeof(Record) == kRecordBytes);

Error bad_table(std::string cause, std::string remedy) {
  return Error({.message = "the peers do not make a test",
                .cause = std::move(cause),
                .remedy = std::move(remedy),
                .step = kControlStep});
}

constexpr Duration kWaitSlice = 20ms;

// What each barrier waits for, and why a peer might never get there.
std::pair<const char*, const char*> meaning_of(Barrier barrier) {
  constexpr const char* kStuck = "it is stopped or stuck, or speaks another --wire";
  switch (barrier) {
    case Barrier::start: return {"start the next test", kStuck};
    case Barrier::prepared: return {"prepare its connections", kStuck};
    case Barrier::connected:
      return {"finish connecting", "it was started with another count (-c), or it is stopped"};
    default: return {"finish disconnecting", "disconnect messages are lost, or it is stopped"};
  }
}

std::string peer_at(const Descriptor& socket) {
  const auto address = host::Address::remote_end(socket.get());
  return address ? "the peer at " + address->host() : "a peer";
}

/// One wait for the peers, whose reads and writes share a deadline.
struct PeerWait {
  const Stop& stop;
  Duration timeout;
  std::pair<const char*, const char*> meaning;
  WhileWaiting while_waiting;
  Deadline deadline = Deadline::after(timeout);

  void until_ready(const Descriptor& socket, short events) const {
    while (!stop.wait_for(socket.get(), Deadline::after(kWaitSlice), events)) {
      if (while_waiting) while_waiting();
      if (!deadline.expired()) continue;
      throw Error({.message = fmt::format("{} did not {} within {}", peer_at(socket), meaning.first,
                                          format_time(nanoseconds(timeout))),
                   .cause = meaning.second,
                   .remedy = "start every end with the same -c, -P and --wire; if the other end is "
                             "only slow, raise --timeout",
                   .step = kControlStep});
    }
  }

  Error lost(const Descriptor& socket) const {
    return Error(
        {.message = fmt::format("{} left, and did not {}", peer_at(socket), meaning.first),
         .cause = "it failed or was killed, or was started with another count (-c) or --wire",
         .remedy = "read its output, and start every end with the same -c, -P and --wire",
         .step = kControlStep});
  }

  std::string read(const Descriptor& socket, size_t size) const {
    std::string bytes(size, '\0');
    for (size_t have = 0; have < size;) {
      until_ready(socket, POLLIN);
      const ssize_t count = recv(socket.get(), &bytes[have], size - have, 0);
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) throw lost(socket);
      have += static_cast<size_t>(std::max<ssize_t>(count, 0));
    }
    return bytes;
  }

  void write(const std::vector<Descriptor>& sockets, std::string_view bytes) const {
    for (const Descriptor& socket : sockets) {
      for (std::string_view rest = bytes; !rest.empty();) {
        const ssize_t count = send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
        if (count < 0 && errno != EAGAIN && errno != EINTR) throw lost(socket);
        if (count < 0) until_ready(socket, POLLOUT);
        rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
      }
    }
  }
};

}  // namespace

std::string encode_record(const std::optional<host::Address>& listener) {
  Record record{.role = listener ? listens : connects};
  if (listener) std::memcpy(&record.address, listener->get(), listener->size());
  std::string bytes(sizeof record, '\0');
  std::memcpy(bytes.data(), &record, sizeof record);
  return bytes;
}

std::vector<host::Address> listeners_in(std::string_view table) {
  constexpr const char* kSameWire = "run cmtime 59 or later, or --wire mesh, on hosts of one kind";
  if (table.size() % kRecordBytes != 0) throw bad_table("their table is cut short", kSameWire);
  const size_t peers = table.size() / kRecordBytes;
  std::vector<host::Address> listeners;
  for (size_t peer = 0; peer < peers; ++peer) {
    Record record{};
    std::memcpy(&record, &table[peer * kRecordBytes], sizeof record);
    if (record.role == connects) continue;
    const auto address = host::Address::from(reinterpret_cast<const sockaddr&>(record.address));
    if (record.role != listens || !address || address->port() == 0) {
      throw bad_table(
          fmt::format("peer {} neither connects, nor listens on an IP address and port", peer),
          kSameWire);
    }
    listeners.push_back(*address);
  }
  if (listeners.empty()) throw bad_table("none of them listens", "give one of them -L");
  if (listeners.size() == peers) throw bad_table("all of them listen", "leave -L out on one");
  return listeners;
}

SyncChannel SyncChannel::gather(const Descriptor& listener, size_t leaves, bool is_server,
                                Duration timeout, const Stop& stop,
                                const WhileWaiting& while_waiting) {
  // Either wire starts with a zero or an address family, and text does not.
  Callers callers(listener, leaves, [](char first) { return first < ' '; });
  std::vector<Descriptor> spoken;
  Deadline deadline = Deadline::after(timeout);
  while (spoken.size() < leaves) {
    const size_t before = spoken.size();
    callers.take_speakers(spoken, stop);
    if (while_waiting) while_waiting();
    if (spoken.size() > before || (is_server && spoken.empty())) deadline.renew();
    if (!deadline.expired()) continue;
    throw Error({.message = fmt::format("only {} of {} peers came", spoken.size() + 1, leaves + 1),
                 .cause = "no other one came for " + format_duration(timeout),
                 .remedy = "start them all with the same -C, -p and -P, or raise --timeout",
                 .step = kControlStep});
  }
  return {std::move(spoken), true, stop};
}

SyncChannel SyncChannel::join(const host::HostAndPort& root, Duration timeout, const Stop& stop) {
  std::vector<Descriptor> sockets;
  sockets.push_back(wire::dial(root, timeout, stop));
  return {std::move(sockets), false, stop};
}

std::string SyncChannel::exchange(const std::string& record, size_t peers, Duration timeout) {
  const PeerWait wait{*stop_,
                      timeout,
                      {"say who takes part",
                       "a peer is missing, or was started with another count (-P) or --wire"}};
  if (!is_root_) {
    wait.write(sockets_, record);
    return wait.read(sockets_.front(), peers * kRecordBytes);
  }
  std::string table = record;
  for (const Descriptor& socket : sockets_) table += wait.read(socket, kRecordBytes);
  wait.write(sockets_, table);
  return table;
}

void SyncChannel::wait_at(Barrier barrier, Duration timeout, const WhileWaiting& while_waiting) {
  const PeerWait wait{*stop_, timeout, meaning_of(barrier), while_waiting};
  const std::string byte(1, static_cast<char>(barrier));
  if (!is_root_) wait.write(sockets_, byte);
  for (const Descriptor& socket : sockets_) {
    if (wait.read(socket, 1) == byte) continue;
    throw Error({.message = peer_at(socket) + " is out of step",
                 .cause = "it speaks another of cmtime's wires, or was started with another -P",
                 .remedy = "use --wire 2024 with cmtime 52 to 58, and --wire mesh with later ones",
                 .step = kControlStep});
  }
  if (is_root_) wait.write(sockets_, byte);
}

bool SyncChannel::has_lost_a_peer() const {
  return std::ranges::any_of(sockets_,
                             [](const Descriptor& socket) { return shows(socket, POLLRDHUP); });
}

bool SyncChannel::is_awaited() const {
  return is_root_ && sockets_.size() == 1 && shows(sockets_.front(), POLLIN);
}

std::optional<host::Address> SyncChannel::local_address() const {
  return host::Address::local_end(sockets_.front().get());
}

}  // namespace rdmascope::compat::cmtime
