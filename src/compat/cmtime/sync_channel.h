#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/address.h"

// The bytes of cmtime's TCP channel.

namespace rdmascope::compat::cmtime {

/// One byte, which every leaf sends and the root then echoes.
enum class Barrier : char { start = 0x00, prepared = 0x07, connected = 0x0c, disconnected = 0x0e };

/// On the many-hosts wire each leaf sends the root one record, and gets everyone's back. A record
/// is a sockaddr_storage, a 32-bit role (1 listens, 0 connects) and padding, in the host's order.
constexpr size_t kRecordBytes = 136;

/// A listener's record has its RDMA address and port. A connector's has none.
std::string encode_record(const std::optional<host::Address>& listener);

/// The listeners' addresses in a table of records, in order. Throws if it is malformed, or lacks
/// either a listener or a connector.
std::vector<host::Address> listeners_in(std::string_view table);

/// Called every few tens of milliseconds during a wait. It may throw.
using WhileWaiting = std::function<void()>;

/// This process's end of cmtime's TCP channel: a root with a socket for each leaf, or a leaf with
/// one. The channel has no heartbeats, so a peer that is busy cannot be told from one that is
/// stuck.
class SyncChannel {
 public:
  /// Waits for the leaves to connect and speak. One that hangs up or stays silent instead is
  /// dropped. With `is_server`, the wait for the first has no end.
  static SyncChannel gather(const Descriptor& listener, size_t leaves, bool is_server,
                            Duration timeout, const Stop& stop,
                            const WhileWaiting& while_waiting = {});
  /// Tries again until the timeout, so a leaf may start before its root.
  static SyncChannel join(const host::HostAndPort& root, Duration timeout, const Stop& stop);

  /// Gives this peer's record, and returns the table of all `peers`.
  std::string exchange(const std::string& record, size_t peers, Duration timeout);
  /// Returns when every peer has come to `barrier`.
  void wait_at(Barrier barrier, Duration timeout, const WhileWaiting& while_waiting = {});

  bool has_lost_a_peer() const;
  /// Whether this is the root of a single leaf, and that leaf waits at its next barrier.
  bool is_awaited() const;
  std::optional<host::Address> local_address() const;

 private:
  SyncChannel(std::vector<Descriptor> sockets, bool is_root, const Stop& stop)
      : sockets_(std::move(sockets)), is_root_(is_root), stop_(&stop) {}

  std::vector<Descriptor> sockets_;
  bool is_root_;
  const Stop* stop_;
};

}  // namespace rdmascope::compat::cmtime
