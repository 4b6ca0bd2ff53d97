#include "wire/handshake.h"

#include <fmt/format.h>

#include "wire/socket.h"

namespace rdmascope::wire {
namespace {

struct Proof {
  std::string proof;
  MESSAGE("proof", proof)
};

Proof proof_for(const Challenge& asked, const Token& token) {
  return {token.secret.empty() ? "" : prove(token, asked.challenge)};
}

Error refusal_error(std::string cause, std::string remedy) {
  return Error(control_fault({.message = "the server refused this client",
                              .cause = std::move(cause),
                              .remedy = std::move(remedy)}));
}

template <typename Kind>
Kind due_in(const Message& message) {
  if (message.is<Kind>()) return message.as<Kind>();
  throw refusal_error(fmt::format("it did not send the '{}' that was due", Kind::kType),
                      kSameVersion);
}

}  // namespace

void flow_handshake(Channel& channel, const Token& token, bool needs_proof, uint64_t member_key,
                    const Stop& stop) {
  const Hello hello{nanoseconds(channel.timeout()), member_key};
  if (!needs_proof) return channel.send_ahead(hello);
  channel.send(hello);
  channel.send_ahead(proof_for(channel.receive<Challenge>(stop), token));
}

bool follow_handshake(Channel& channel, const Token& token, const Message& answer) {
  if (answer.is<Welcome>()) return true;
  if (answer.is<Challenge>()) {
    channel.send(proof_for(answer.as<Challenge>(), token));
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

std::optional<Challenge> ServerHandshake::answer(const Message& message) {
  if (challenge_.empty()) {
    hello_ = due_in<Hello>(message);
    if (token_->secret.empty()) return {};
    challenge_ = make_challenge();
    return Challenge{challenge_};
  }
  const std::string proof = due_in<Proof>(message).proof;
  if (is_proof(proof, *token_, challenge_)) return {};
  throw refusal_error(proof.empty() ? "the server asks for a token, and the client has none"
                                    : "the client's token is not the server's",
                      "pass --token-file FILE, with the same secret as the server's file");
}

}  // namespace rdmascope::wire
