#pragma once

#include <memory>

#include "control/channel.h"
#include "control/token.h"

namespace rdmascope::control {

/// The client's side of the handshake, which also sets the server's timeout. Throws if it is
/// refused.
void client_handshake(Channel& channel, const Token& token, Duration timeout, const Stop& stop);

/// Dials a server and goes through the handshake.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop);

}  // namespace rdmascope::control
