#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/json.h"
#include "control/token.h"

// The handshake:
//
//     client: hello {timeout_ns, member}
//     server: challenge {challenge}      these two only if the server has a token
//     client: proof {proof}
//     server: welcome                    or, at any point: refusal {reason}
namespace rdmascope::control {

/// The server's side of the handshake, up to the welcome. It does no input or output.
class ServerHandshake {
 public:
  explicit ServerHandshake(const Token& token) : token_(&token) {}

  /// Takes the client's next message and gives the answer, or nothing once the client may be
  /// welcomed. Throws the reason to refuse it.
  std::optional<Json> answer(const Json& message);
  /// The longest silence that the client wants either end to bear.
  Duration timeout() const { return timeout_; }
  /// The member of a mesh that the client asks for; 0 for the server itself.
  uint64_t member_key() const { return member_key_; }

 private:
  const Token* token_;
  std::string challenge_;
  Duration timeout_{};
  uint64_t member_key_ = 0;
};

}  // namespace rdmascope::control
