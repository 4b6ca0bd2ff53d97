#include "control/server_handshake.h"

#include <fmt/format.h>

#include "control/frame.h"

namespace rdmascope::control {
namespace {

Error refusal_error(std::string cause, std::string remedy) {
  return Error(control_fault({.message = "the server refused this client",
                              .cause = std::move(cause),
                              .remedy = std::move(remedy)}));
}

const Json& field_of(const Json& message, const char* type, const char* key, Json::value_t kind) {
  if (message.at("type") != type || !message.contains(key) || message[key].type() != kind) {
    throw refusal_error(fmt::format("it did not send the '{}' that was due", type), kSameVersion);
  }
  return message[key];
}

}  // namespace

std::optional<Json> ServerHandshake::answer(const Json& message) {
  if (challenge_.empty()) {
    const uint64_t wanted =
        field_of(message, "hello", "timeout_ns", Json::value_t::number_unsigned);
    timeout_ = Duration(std::clamp(wanted, nanoseconds(10ms), nanoseconds(24h)));
    if (message.contains("member"))
      member_key_ = field_of(message, "hello", "member", Json::value_t::number_unsigned);
    if (token_->secret.empty()) return {};
    challenge_ = make_challenge();
    return std::optional<Json>(std::in_place,
                               Json{{"type", "challenge"}, {"challenge", challenge_}});
  }
  const std::string proof = field_of(message, "proof", "proof", Json::value_t::string);
  if (is_proof(proof, *token_, challenge_)) return {};
  throw refusal_error(proof.empty() ? "the server asks for a token, and the client has none"
                                    : "the client's token is not the server's",
                      "pass --token-file FILE, with the same secret as the server's file");
}

}  // namespace rdmascope::control
