#pragma once

#include <memory>

#include "control/channel.h"
#include "control/token.h"

namespace rdmascope::control {

/// The client's side of the handshake, which also gives the server the channel's timeout. Throws if
/// it is refused.
void client_handshake(Channel& channel, const Token& token, const Stop& stop);

/// The same in steps, for a caller that must not wait. The second takes the server's next message,
/// and gives true for its welcome.
void send_hello(Channel& channel);
bool follow_handshake(Channel& channel, const Token& token, const Json& answer);
Error unanswered_hello(const Channel& channel);

/// For the client of a mesh's flow, which knows whether its server asks for a proof. It gets no
/// welcome, so its next message leaves with these.
void flow_handshake(Channel& channel, const Token& token, bool needs_proof, uint64_t member_key,
                    const Stop& stop);

/// Dials a server, for `dial_time` if that is given, and goes through the handshake.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop,
                                      std::optional<Duration> dial_time = {});

}  // namespace rdmascope::control
