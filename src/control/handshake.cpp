#include "control/handshake.h"

#include <fmt/format.h>

#include "control/socket.h"

namespace rdmascope::control {
namespace {

// Heartbeats do not prolong it: nobody has work to do before the handshake ends.
Json next_in_handshake(Channel& channel, Duration timeout, const Stop& stop) {
  if (auto message = channel.receive_until(Deadline::after(timeout), stop)) return *message;
  throw Error(control_fault(
      {.message = channel.peer_name() + " did not answer",
       .call = "recv",
       .call_kind = CallKind::receives,
       .cause = fmt::format("it has been silent for {}: it is stopped, or is not rdmascope",
                            format_duration(timeout)),
       .remedy = "check the port and the peer's process; on a busy host raise --timeout"}));
}

}  // namespace

void client_handshake(Channel& channel, const Token& token, Duration timeout, const Stop& stop) {
  channel.send("hello", {{"timeout_ns", nanoseconds(timeout)}});
  Json answer = next_in_handshake(channel, timeout, stop);
  if (answer["type"] == "challenge") {
    const std::string challenge = answer.at("challenge");
    channel.send("proof", {{"proof", token.secret.empty() ? "" : prove(token, challenge)}});
    answer = next_in_handshake(channel, timeout, stop);
  }
  if (answer["type"] == "welcome") return;
  throw Error(control_fault(
      {.message = channel.peer_name() + " gave no welcome",
       .cause = "it is not rdmascope serve, or is of another version",
       .remedy = "check the port, and use the same version of rdmascope on both ends"}));
}

std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop) {
  auto channel =
      std::make_unique<Channel>(dial(server, timeout, stop), "the server at " + server.text(),
                                timeout, kResultLimits, stop.interrupt());
  client_handshake(*channel, token, timeout, stop);
  return channel;
}

}  // namespace rdmascope::control
