#include "control/handshake.h"

#include <fmt/format.h>

#include "control/dial.h"

namespace rdmascope::control {

namespace {

Json proof_for(const Json& challenge, const Token& token) {
  const std::string text = challenge.at("challenge");
  return {{"proof", token.secret.empty() ? "" : prove(token, text)}};
}

}  // namespace

void send_hello(Channel& channel) {
  channel.send("hello", {{"timeout_ns", nanoseconds(channel.timeout())}});
}

void flow_handshake(Channel& channel, const Token& token, bool needs_proof, uint64_t member_key,
                    const Stop& stop) {
  const Json hello{{"timeout_ns", nanoseconds(channel.timeout())}, {"member", member_key}};
  if (!needs_proof) return channel.send_ahead("hello", hello);
  channel.send("hello", hello);
  channel.send_ahead("proof", proof_for(channel.receive("challenge", stop), token));
}

bool follow_handshake(Channel& channel, const Token& token, const Json& answer) {
  if (answer.at("type") == "welcome") return true;
  if (answer.at("type") == "challenge") {
    channel.send("proof", proof_for(answer, token));
    return false;
  }
  throw Error(control_fault(
      {.message = channel.peer_name() + " gave no welcome",
       .cause = "it is not rdmascope serve, or is of another version",
       .remedy = "check the port, and use the same version of rdmascope on both ends"}));
}

Error unanswered_hello(const Channel& channel) {
  return Error(control_fault(
      {.message = channel.peer_name() + " did not answer",
       .call = "recv",
       .call_kind = CallKind::receives,
       .cause = fmt::format("it has been silent for {}: it is stopped, or is not rdmascope",
                            format_duration(channel.timeout())),
       .remedy = "check the port and the peer's process; on a busy host raise --timeout"}));
}

void client_handshake(Channel& channel, const Token& token, const Stop& stop) {
  send_hello(channel);
  // Heartbeats do not prolong it: nobody has work to do before the handshake ends.
  for (const Deadline deadline = Deadline::after(channel.timeout()); !deadline.expired();) {
    const auto answer = channel.receive_until(deadline, stop);
    if (answer && follow_handshake(channel, token, *answer)) return;
  }
  throw unanswered_hello(channel);
}

std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop,
                                      std::optional<Duration> dial_time) {
  auto channel = std::make_unique<Channel>(dial(server, timeout, stop, dial_time),
                                           "the server at " + server.text(), timeout, kResultLimits,
                                           stop.interrupt());
  client_handshake(*channel, token, stop);
  return channel;
}

}  // namespace rdmascope::control
