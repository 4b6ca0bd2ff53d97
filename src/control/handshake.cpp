#include "control/handshake.h"

#include "control/socket.h"
#include "host/sysfs.h"

namespace rdmascope::control {

Token read_token(const std::string& path) {
  if (path.empty()) return {};
  throw usage_error("--token-file is not supported yet", "leave it out");
}

void greet(Channel& channel, const Token& /*token*/, Duration timeout, const Stop& stop) {
  channel.send("hello", {{"timeout_ns", nanoseconds(timeout)}});
  channel.receive("welcome", stop);
}

void welcome(Channel& channel, const Token& /*token*/, const Stop& stop) {
  try {
    const Json hello = channel.receive("hello", stop);
    channel.set_timeout(
        std::clamp<Duration>(Duration(hello.at("timeout_ns").get<int64_t>()), 10ms, 24h));
    channel.send("welcome");
  } catch (const std::exception&) {
    channel.refuse(current_fault());
    throw;
  }
}

std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop) {
  auto channel = std::make_unique<Channel>(
      dial(server, timeout, stop), "the server at " + server.text(), timeout, kResultLimits);
  greet(*channel, token, timeout, stop);
  return channel;
}

}  // namespace rdmascope::control
