#include "wire/token.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <pwd.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::wire {
namespace {

constexpr size_t kLongestTokenFile = 4 * kKiB;
constexpr size_t kShortestToken = 16;
constexpr const char* kTokenVariable = "RDMASCOPE_TOKEN";

using Bits256 = std::array<unsigned char, 32>;

std::string hexadecimal(const Bits256& bits) { return fmt::format("{:02x}", fmt::join(bits, "")); }

Error bad_token_file(const std::string& path, std::string_view problem, std::string remedy = "") {
  if (remedy.empty()) {
    remedy =
        "give both ends the same secret; to make one: (umask 077; openssl rand -hex 32 > FILE)";
  }
  return usage_error(fmt::format("could not use the token in {}: {}", path, problem), remedy);
}

// It may be a pipe, so the reads have a deadline.
std::string read_token_file(const std::string& path, const Stop& stop) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw bad_token_file(path, std::strerror(errno));
  if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                            (status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
    throw bad_token_file(
        path, "every user can read or write it",
        "chmod 600 " + path + ", and change the secret if others may have seen it");
  }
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

std::filesystem::path home_folder() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread runs yet
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != '\0') return home;
  const passwd* user = getpwuid(geteuid());
  // NOLINTEND(concurrency-mt-unsafe)
  return user == nullptr ? "/" : user->pw_dir;
}

// Many ranks may be at it at once. link() gives the name to one whole file, on NFS too.
std::string default_token_file() {
  const std::filesystem::path folder = home_folder() / ".config/rdmascope";
  std::string path = folder / "token";
  if (access(path.c_str(), F_OK) == 0) return path;
  mkdir(folder.parent_path().c_str(), S_IRWXU);
  mkdir(folder.c_str(), S_IRWXU);
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  const Finally remove([&] { unlink(draft.c_str()); });
  const std::string secret = make_challenge() + '\n';
  if (file && write(file.get(), secret.data(), secret.size()) == std::ssize(secret) &&
      fsync(file.get()) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST))
    return path;
  const std::string reason = std::strerror(errno);
  throw usage_error(
      fmt::format("could not make the token file {}: {}", path, reason),
      "set RDMASCOPE_TOKEN to a secret, or give --token-file; or give both ends --open");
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

Token TokenOptions::read(const Interrupt& interrupt) const {
  if (open && !token_file.empty())
    throw usage_error("--open does not go with --token-file", "give one or the other");
  if (open) return {};
  const char* variable = std::getenv(kTokenVariable);  // NOLINT(concurrency-mt-unsafe): as above
  Token token{secret_in(variable == nullptr ? "" : variable), std::string("$") + kTokenVariable};
  // The name of a file would be no secret.
  const bool names_file = token.secret.starts_with('/') && access(token.secret.c_str(), F_OK) == 0;
  if (!token_file.empty() || names_file || token.secret.empty()) {
    token.source = !token_file.empty() ? token_file
                   : names_file        ? token.secret
                                       : default_token_file();
    token.secret = secret_in(read_token_file(token.source, Stop(interrupt)));
  }
  if (token.secret.size() >= kShortestToken) return token;
  throw bad_token_file(token.source,
                       token.secret.empty()
                           ? "it is empty"
                           : fmt::format("it is shorter than {} characters", kShortestToken));
}

std::string make_challenge() {
  Bits256 bits{};
  if (getentropy(bits.data(), bits.size()) != 0)
    throw call_error("could not make a challenge", "getentropy");
  return hexadecimal(bits);
}

std::string prove(const Token& token, std::string_view challenge) {
  const std::vector<unsigned char> text(challenge.begin(), challenge.end());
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
