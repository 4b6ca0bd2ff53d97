#pragma once

#include <functional>
#include <list>

#include "wire/frame.h"
#include "wire/handshake.h"

namespace rdmascope::wire {

/// A client that has passed the handshake, and waits for "welcome" or a refusal.
/// Whatever it has sent since is still unread.
struct AcceptedClient {
  Descriptor socket;
  std::string name;  // its address and port
  Duration timeout{};
  uint64_t member_key = 0;
};

/// Tells a client why it is refused, without waiting for it, and hangs up.
void refuse_client(Descriptor socket, const Fault& reason);

/// Accepts connections and takes them through the handshake, all on the calling thread. So a
/// probe, an idle socket or a wrong token costs a descriptor for a while, and holds nobody up.
class Listener {
 public:
  using OnRefusal = std::function<void(const std::string& name, const Fault& reason)>;

  /// `timeout` bounds each whole handshake. Beyond `most_pending` of them, the oldest is refused.
  Listener(Descriptor socket, Token token, Duration timeout, OnRefusal on_refusal = {},
           size_t most_pending = 256)
      : socket_(std::move(socket)),
        token_(std::move(token)),
        timeout_(timeout),
        on_refusal_(std::move(on_refusal)),
        most_pending_(most_pending) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// The next to pass; nothing if none did by the deadline. Throws only when `stop` is requested.
  std::optional<AcceptedClient> next(Deadline deadline, const Stop& stop);
  /// Closes every socket without a refusal, as a forked child must. Nobody passes after that.
  void close() {
    socket_.reset();
    pending_.clear();
  }

 private:
  struct Pending {
    Descriptor socket;
    std::string name;
    Deadline deadline;
    ServerHandshake handshake;
    FrameDecoder decoder;
  };
  using Position = std::list<Pending>::iterator;

  Duration time_to_next_timer() const;
  void accept_one();
  std::optional<AcceptedClient> read_handshake(Position connection);
  void refuse(Position connection, const Fault& reason);

  Descriptor socket_;
  Token token_;
  Duration timeout_;
  OnRefusal on_refusal_;
  size_t most_pending_;
  std::list<Pending> pending_;  // the oldest first
  Deadline accepts_again_ = Deadline::after(0s);
};

}  // namespace rdmascope::wire
