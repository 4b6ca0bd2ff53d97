#pragma once

#include <memory>

#include "control/channel.h"
#include "control/token.h"

namespace rdmascope::control {

/// The client's first words, which also set the server's timeout. Throws if it is refused.
void greet(Channel& channel, const Token& token, Duration timeout, const Stop& stop);
/// The server's answer to them. Refuses the client, and throws, if they are late or wrong.
/// A server that anyone may reach uses a Lobby instead.
void welcome(Channel& channel, const Token& token, const Stop& stop);

/// Dials a server and greets it.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop);

}  // namespace rdmascope::control
