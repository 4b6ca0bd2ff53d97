#pragma once

#include <string>
#include <string_view>

#include "base/stop.h"
#include "options/table.h"

namespace rdmascope::wire {

/// The secret that both ends prove; empty under --open.
struct Token {
  std::string secret;
  /// Where it was read, for its own user's eyes.
  std::string source;
};

struct TokenOptions {
  std::string token_file;
  bool open = false;

  void describe(options::Table& table) {
    table.text("token-file", "FILE", token_file,
               "the secret that both ends prove; by default $RDMASCOPE_TOKEN, or else "
               "~/.config/rdmascope/token");
    table.flag("open", open, "do without a token, at both ends");
  }
  /// It makes the default file if there is none. Throws a usage error.
  Token read(const Interrupt& interrupt) const;
};

/// A token file's secret: what is left without a byte-order mark and the white space around it.
std::string secret_in(std::string_view contents);

/// 256 random bits, in hexadecimal.
std::string make_challenge();
/// What shows that the sender has the token, and is of no use for another `challenge`.
std::string prove(const Token& token, std::string_view challenge);
/// Takes the same time wherever the proof is wrong.
bool is_proof(std::string_view proof, const Token& token, std::string_view challenge);

}  // namespace rdmascope::wire
