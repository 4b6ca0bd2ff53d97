#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/units.h"

// A frame is "RDS", a version byte, a 32-bit big-endian length, and that many bytes of a JSON
// object with a "type". A frame of length 0 is a heartbeat.
namespace rdmascope::control {

constexpr uint8_t kProtocolVersion = 1;

/// How large a message may be. The defaults suit one from a client; results need more.
struct MessageLimits {
  uint64_t bytes = kMiB;
  uint32_t depth = 32;
};

constexpr MessageLimits kResultLimits{.bytes = kGiB, .depth = 32};

std::string encode_frame(const Json& message);
std::string heartbeat_frame();

/// Turns a stream of bytes, cut anywhere, into messages.
class FrameDecoder {
 public:
  explicit FrameDecoder(MessageLimits limits) : limits_(limits) {}

  void feed(std::string_view bytes) { pending_ += bytes; }
  /// The next whole message. Throws as soon as the bytes cannot be one.
  std::optional<Json> next();

 private:
  MessageLimits limits_;
  std::string pending_;
};

}  // namespace rdmascope::control
