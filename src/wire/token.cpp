#include "wire/token.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/random.h>

#include <array>
#include <cstring>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::wire {
namespace {

constexpr size_t kLongestTokenFile = 4 * kKiB;
constexpr std::string_view kProofContext = "rdmascope client ";

using Bits256 = std::array<unsigned char, 32>;

std::string hexadecimal(const Bits256& bits) { return fmt::format("{:02x}", fmt::join(bits, "")); }

Error bad_token_file(const std::string& path, std::string_view problem) {
  return usage_error(fmt::format("could not use --token-file {}: {}", path, problem),
                     "give a readable file with the same secret on both ends; to make one: "
                     "(umask 077; openssl rand -hex 32 > FILE)");
}

// It may be a pipe, so the reads have a deadline.
std::string read_token_file(const std::string& path, const Stop& stop) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw bad_token_file(path, std::strerror(errno));
  const Deadline deadline = Deadline::after(10s);
  std::string contents;
  while (contents.size() <= kLongestTokenFile) {
    if (!stop.wait_for(file.get(), deadline)) throw bad_token_file(path, "nothing came for 10s");
    std::array<char, kKiB> bytes{};
    const ssize_t count = read(file.get(), bytes.data(), bytes.size());
    if (count < 0) throw bad_token_file(path, std::strerror(errno));
    if (count == 0) return contents;
    contents.append(bytes.data(), static_cast<size_t>(count));
  }
  throw bad_token_file(path, "it is longer than " + format_size(kLongestTokenFile));
}

}  // namespace

std::string secret_in(std::string_view contents) {
  std::string text(contents);
  if (text.starts_with("\xef\xbb\xbf")) {
    text.erase(0, 3);
  } else if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text.erase(0, 2);
    std::erase(text, '\0');  // ASCII in UTF-16, as Windows PowerShell writes it
  }
  return std::string(trim(text));
}

Token read_token(const std::string& path, const Interrupt& interrupt) {
  if (path.empty()) return {};
  Token token{secret_in(read_token_file(path, Stop(interrupt)))};
  if (token.secret.empty()) throw bad_token_file(path, "it is empty");
  return token;
}

std::string make_challenge() {
  Bits256 bits{};
  if (getentropy(bits.data(), bits.size()) != 0)
    throw call_error("could not make a challenge", "getentropy");
  return hexadecimal(bits);
}

std::string prove(const Token& token, std::string_view challenge) {
  std::vector<unsigned char> text(kProofContext.begin(), kProofContext.end());
  text.insert(text.end(), challenge.begin(), challenge.end());
  Bits256 code{};
  if (HMAC(EVP_sha256(), token.secret.data(), static_cast<int>(token.secret.size()), text.data(),
           text.size(), code.data(), nullptr) == nullptr) {
    throw Error(control_fault(
        {.message = "could not use the token",
         .call = "HMAC",
         .cause = "OpenSSL refuses HMAC-SHA-256 with this key",
         .remedy = "use a longer token, and check this host's OpenSSL configuration"}));
  }
  return hexadecimal(code);
}

bool is_proof(std::string_view proof, const Token& token, std::string_view challenge) {
  const std::string right = prove(token, challenge);
  return proof.size() == right.size() &&
         CRYPTO_memcmp(proof.data(), right.data(), right.size()) == 0;
}

}  // namespace rdmascope::wire
