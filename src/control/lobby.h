#pragma once

#include <functional>
#include <list>

#include "control/frame.h"
#include "control/reception.h"
#include "host/address.h"

namespace rdmascope::control {

/// A client that has passed the handshake, and waits to be sent "welcome" or turned away.
/// Whatever it has sent since is still unread.
struct Guest {
  Descriptor socket;
  std::string name;  // its address and port
  Duration timeout{};
};

/// Tells a client why it is refused, without waiting for it, and hangs up.
void turn_away(Descriptor socket, const Fault& reason);

/// Accepts connections and takes them through the handshake, all on the calling thread. So a
/// probe, an idle socket or a wrong token costs a descriptor for a while, and holds nobody up.
class Lobby {
 public:
  using OnRefusal = std::function<void(const std::string& name, const Fault& reason)>;

  /// `patience` bounds each whole handshake. Beyond `room` of them, the oldest is turned away.
  Lobby(Descriptor listener, Token token, Duration patience, OnRefusal on_refusal = {},
        size_t room = 256);
  Lobby(const Lobby&) = delete;
  Lobby& operator=(const Lobby&) = delete;

  /// The next to pass; nothing if none did by the deadline. Throws only when `stop` is requested.
  std::optional<Guest> next(Deadline deadline, const Stop& stop);
  /// Closes every socket without a word, as a forked child must. Nobody passes after that.
  void close();

 private:
  struct Visitor {
    Descriptor socket;
    std::string name;
    Deadline deadline;
    Reception reception;
    FrameDecoder decoder;
  };
  using Place = std::list<Visitor>::iterator;

  void admit_visitor();
  std::optional<Guest> attend(Place visitor);
  void refuse(Place visitor, const Fault& reason);

  Descriptor listener_;
  Token token_;
  Duration patience_;
  OnRefusal on_refusal_;
  size_t room_;
  std::list<Visitor> visitors_;  // the oldest first
  Deadline accepts_again_ = Deadline::after(0s);
};

}  // namespace rdmascope::control
