#include "wire/handshake.h"

#include <fmt/format.h>

#include "wire/socket.h"

namespace rdmascope::wire {
namespace {

struct Challenge {
  std::string challenge;
  MESSAGE("challenge", challenge)
};
struct Proof {
  std::string proof;
  MESSAGE("proof", proof)
};

/// With both challenges and the side in it, no proof serves a second time.
std::string to_be_proven(Side prover, const Hello& hello, const std::string& servers_challenge) {
  return fmt::format("rdmascope {} {} {}", name_of(prover), hello.challenge, servers_challenge);
}

constexpr const char* kShareToken =
    "copy ~/.config/rdmascope/token from the server's host to the client's, with mode 600; or give "
    "both ends the same --token-file or RDMASCOPE_TOKEN";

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

ClientHandshake::ClientHandshake(Channel& channel, const Token& token, uint64_t member_key)
    : channel_(channel),
      token_(token),
      hello_{nanoseconds(channel.timeout()), member_key,
             token.secret.empty() ? "" : make_challenge()} {
  awaits_proof_ || awaits_welcome_ ? channel.send(hello_) : channel.send_ahead(hello_);
}

void ClientHandshake::follow(const Message& answer) {
  if (!awaits_proof_ && answer.is<Welcome>()) {
    awaits_welcome_ = false;
  } else if (awaits_proof_ && servers_challenge_.empty() && answer.is<Challenge>()) {
    servers_challenge_ = answer.as<Challenge>().challenge;
    channel_.send(Proof{prove(token_, to_be_proven(Side::client, hello_, servers_challenge_))});
  } else if (awaits_proof_ && answer.is<Proof>() &&
             is_proof(answer.as<Proof>().proof, token_,
                      to_be_proven(Side::server, hello_, servers_challenge_))) {
    awaits_proof_ = false;
  } else {
    throw Error(control_fault(
        {.message = channel_.peer_name() +
                    (awaits_proof_ ? " did not prove the token" : " gave no welcome"),
         .cause = "it is not your rdmascope serve, or is of another version",
         .remedy =
             "see what listens on that port, and use the same version of rdmascope on both ends"}));
  }
}

bool ClientHandshake::advance(Duration wait, const Stop& stop) {
  while (awaits_proof_ || awaits_welcome_) {
    if (const auto answer = channel_.receive_until(Deadline::after(wait), stop)) {
      follow(*answer);
    } else if (!deadline_.expired()) {
      return false;
    } else {
      throw Error(control_fault(
          {.message = channel_.peer_name() + " did not answer",
           .call = "recv",
           .call_kind = CallKind::receives,
           .cause = fmt::format("it has been silent for {}: it is stopped, or is not rdmascope",
                                format_duration(channel_.timeout())),
           .remedy = "check the port and the peer's process; on a busy host raise --timeout"}));
    }
  }
  return true;
}

std::unique_ptr<Channel> open_channel(const host::HostAndPort& server, const Token& token,
                                      Duration timeout, const Stop& stop,
                                      std::optional<Duration> dial_time) {
  auto channel = std::make_unique<Channel>(dial(server, timeout, stop, dial_time),
                                           "the server at " + server.text(), timeout, kResultLimits,
                                           stop.interrupt());
  ClientHandshake(*channel, token).finish(stop);
  return channel;
}

std::string ServerHandshake::answer(const Message& message) {
  if (challenge_.empty()) {
    hello_ = due_in<Hello>(message);
    const bool is_open = token_->secret.empty();
    if (is_open && !hello_.challenge.empty())
      throw refusal_error("the server runs with --open, and so can prove no token",
                          "give --open at both ends, or at neither");
    if (!is_open && hello_.challenge.empty()) {
      throw refusal_error("the server asks for a token, and the client has none",
                          std::string("leave --open out, and ") + kShareToken);
    }
    may_welcome_ = is_open;
    return is_open ? "" : frame_of(Challenge{challenge_ = make_challenge()});
  }
  if (!is_proof(due_in<Proof>(message).proof, *token_,
                to_be_proven(Side::client, hello_, challenge_)))
    throw refusal_error("the client's token is not the server's", kShareToken);
  may_welcome_ = true;
  return frame_of(Proof{prove(*token_, to_be_proven(Side::server, hello_, challenge_))});
}

}  // namespace rdmascope::wire
