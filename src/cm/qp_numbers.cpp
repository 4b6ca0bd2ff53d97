#include "cm/qp_numbers.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "base/error.h"

namespace rdmascope::cm {
namespace {

// An abstract socket's name is unique, needs no file, and is freed however its owner ends.
Descriptor try_claim(uint32_t first) {
  Descriptor claim(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!claim) throw call_error("could not claim QP numbers", "socket");
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format_to(&name.sun_path[1], "rdmascope-qp-numbers-{:x}", first);
  if (bind(claim.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) claim.reset();
  return claim;
}

}  // namespace

QpNumbers::QpNumbers(size_t count) {
  constexpr uint32_t kLowest = 1U << 23;
  constexpr uint32_t kBlocks = kLowest / kBlockSize - 1;  // the last has the multicast number
  // Other network namespaces cannot see the claims; a random start makes a clash with them rare.
  const uint32_t start = std::random_device()() % kBlocks;
  for (uint32_t tried = 0; blocks_.size() * kBlockSize < count; ++tried) {
    if (tried == kBlocks) {
      throw Error({.message = "could not claim QP numbers",
                   .cause = "other runs on this host hold all of the made-up ones",
                   .remedy = "wait for them to end, or use --qp real"});
    }
    const uint32_t first = kLowest + (start + tried) % kBlocks * kBlockSize;
    if (Descriptor claim = try_claim(first)) blocks_.push_back({first, std::move(claim)});
  }
}

}  // namespace rdmascope::cm
