#pragma once

#include "host/address.h"
#include "wire/channel.h"
#include "wire/frame.h"
#include "wire/token.h"

namespace rdmascope::wire {

// The handshake:
//
//     client: Hello
//     server: Challenge      these three only with a token
//     client: Proof
//     server: Proof          last, so that a stranger has nothing to try guesses on
//     server: Welcome        or, at any point, a Refusal

struct Hello {
  /// The longest silence that the client wants either end to bear.
  uint64_t timeout_ns = 0;
  /// The member of a mesh that the client asks for; 0 for the server itself.
  uint64_t member = 0;
  /// Empty without a token.
  std::string challenge;
  MESSAGE("hello", timeout_ns, member, challenge)
};

struct Welcome {
  MESSAGE("welcome")
};

/// The client's side of the handshake, in steps that do not wait. It also gives the server the
/// channel's timeout. A mesh's flow names its member, and gets no welcome.
class ClientHandshake {
 public:
  ClientHandshake(Channel& channel, const Token& token, uint64_t member_key = 0);

  /// True once it is over. Throws if it is refused or late, or the server proves no token.
  bool advance(Duration wait, const Stop& stop);
  void finish(const Stop& stop) {
    while (!advance(deadline_.remaining(), stop)) continue;
  }

 private:
  void follow(const Message& answer);

  Channel& channel_;
  const Token& token_;
  Hello hello_;
  std::string servers_challenge_;
  bool awaits_proof_ = !token_.secret.empty();
  bool awaits_welcome_ = hello_.member == 0;
  /// Heartbeats do not prolong it: nobody has work to do before the handshake ends.
  Deadline deadline_ = Deadline::after(channel_.timeout());
};

/// Dials a server, for `dial_time` if that is given, and goes through the handshake.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop,
                                      std::optional<Duration> dial_time = {});

/// The server's side of the handshake, up to the welcome. It does no input or output.
class ServerHandshake {
 public:
  explicit ServerHandshake(const Token& token) : token_(&token) {}

  /// Takes the client's next message, and gives the frame that answers it, if any. Throws the
  /// reason to refuse it.
  std::string answer(const Message& message);
  bool may_welcome() const { return may_welcome_; }

  Duration timeout() const {
    return Duration(std::clamp(hello_.timeout_ns, nanoseconds(10ms), nanoseconds(24h)));
  }
  uint64_t member_key() const { return hello_.member; }

 private:
  const Token* token_;
  std::string challenge_;
  Hello hello_;
  bool may_welcome_ = false;
};

}  // namespace rdmascope::wire
