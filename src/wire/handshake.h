#pragma once

#include "host/address.h"
#include "wire/channel.h"
#include "wire/frame.h"
#include "wire/token.h"

namespace rdmascope::wire {

// The handshake:
//
//     client: Hello
//     server: Challenge      these two only if the server has a token
//     client: Proof
//     server: Welcome        or, at any point, a Refusal

struct Hello {
  /// The longest silence that the client wants either end to bear.
  uint64_t timeout_ns = 0;
  /// The member of a mesh that the client asks for; 0 for the server itself.
  uint64_t member = 0;
  MESSAGE("hello", timeout_ns, member)
};

struct Challenge {
  std::string challenge;
  MESSAGE("challenge", challenge)
};

struct Welcome {
  MESSAGE("welcome")
};

/// The client's side of the handshake, which also gives the server the channel's timeout. Throws if
/// it is refused.
void client_handshake(Channel& channel, const Token& token, const Stop& stop);

/// The same in steps, for a caller that must not wait. The second takes the server's next message,
/// and gives true for its welcome.
inline void send_hello(Channel& channel) { channel.send(Hello{nanoseconds(channel.timeout())}); }
bool follow_handshake(Channel& channel, const Token& token, const Message& answer);
Error unanswered_hello(const Channel& channel);

/// For the client of a mesh's flow, which knows whether its server asks for a proof. It gets no
/// welcome, so its next message leaves with these.
void flow_handshake(Channel& channel, const Token& token, bool needs_proof, uint64_t member_key,
                    const Stop& stop);

/// Dials a server, for `dial_time` if that is given, and goes through the handshake.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop,
                                      std::optional<Duration> dial_time = {});

/// The server's side of the handshake, up to the welcome. It does no input or output.
class ServerHandshake {
 public:
  explicit ServerHandshake(const Token& token) : token_(&token) {}

  /// Takes the client's next message and gives the answer, or nothing once the client may be
  /// welcomed. Throws the reason to refuse it.
  std::optional<Challenge> answer(const Message& message);

  Duration timeout() const {
    return Duration(std::clamp(hello_.timeout_ns, nanoseconds(10ms), nanoseconds(24h)));
  }
  uint64_t member_key() const { return hello_.member; }

 private:
  const Token* token_;
  std::string challenge_;
  Hello hello_;
};

}  // namespace rdmascope::wire
