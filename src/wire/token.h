#pragma once

#include <string>
#include <string_view>

#include "base/stop.h"

namespace rdmascope::wire {

/// The secret in --token-file; empty when there is none.
struct Token {
  std::string secret;
};

/// Reads --token-file; an empty path gives no token. Throws a usage error.
Token read_token(const std::string& path, const Interrupt& interrupt);
/// A token file's secret: what is left without a byte-order mark and the white space around it.
std::string secret_in(std::string_view contents);

/// 256 random bits, in hexadecimal.
std::string make_challenge();
/// What shows that the sender has the token, and is of no use for another challenge.
std::string prove(const Token& token, std::string_view challenge);
/// Takes the same time wherever the proof is wrong.
bool is_proof(std::string_view proof, const Token& token, std::string_view challenge);

}  // namespace rdmascope::wire
