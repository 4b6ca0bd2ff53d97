#pragma once

#include <memory>

#include "control/channel.h"

namespace rdmascope::control {

/// The secret in --token-file; empty when there is none.
struct Token {
  std::string secret;
};

/// Reads --token-file; an empty path gives no token. Throws a usage error.
Token read_token(const std::string& path);

/// The client's first words, which also set the server's timeout. Throws if it is refused.
void greet(Channel& channel, const Token& token, Duration timeout, const Stop& stop);
/// The server's answer to them. Refuses the client, and throws, if they are late or wrong.
void welcome(Channel& channel, const Token& token, const Stop& stop);

/// Dials a server and greets it.
std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop);

}  // namespace rdmascope::control
