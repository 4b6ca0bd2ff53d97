#include "control/reception.h"

#include <fmt/format.h>

#include "base/error.h"

namespace rdmascope::control {
namespace {

Error turned_away(std::string cause, std::string remedy) {
  return Error({.message = "the server refused this client",
                .cause = std::move(cause),
                .remedy = std::move(remedy),
                .step = "control"});
}

const Json& field_of(const Json& message, const char* type, const char* key, Json::value_t kind) {
  if (message.at("type") != type || !message.contains(key) || message[key].type() != kind) {
    throw turned_away(fmt::format("it did not send the '{}' that was due", type),
                      "use the same version of rdmascope on both ends");
  }
  return message[key];
}

}  // namespace

std::optional<Json> Reception::answer(const Json& message) {
  if (challenge_.empty()) {
    const uint64_t wanted =
        field_of(message, "hello", "timeout_ns", Json::value_t::number_unsigned);
    timeout_ = Duration(std::clamp(wanted, nanoseconds(10ms), nanoseconds(24h)));
    if (token_->secret.empty()) return {};
    challenge_ = make_challenge();
    return std::optional<Json>(std::in_place,
                               Json{{"type", "challenge"}, {"challenge", challenge_}});
  }
  const std::string proof = field_of(message, "proof", "proof", Json::value_t::string);
  if (is_proof(proof, *token_, challenge_)) return {};
  throw turned_away(proof.empty() ? "the server asks for a token, and the client has none"
                                  : "the client's token is not the server's",
                    "pass --token-file FILE, with the same secret as the server's file");
}

}  // namespace rdmascope::control
