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
/// The remedy for a message that makes no sense.
constexpr const char* kSameVersion = "use the same version of rdmascope on both ends";

/// How large a message may be. The defaults suit one from a client; results need more.
struct MessageLimits {
  uint64_t bytes = kMiB;
  uint32_t depth = 32;
  /// Of one object, whose parsing takes time in the square of their number.
  uint32_t keys = 1024;
};

constexpr MessageLimits kResultLimits{.bytes = kGiB, .depth = 32, .keys = 65'536};

std::string encode_frame(const Json& message);
/// `body` is an object without a type, or null.
std::string encode_frame(std::string_view type, const Json& body);
std::string heartbeat_frame();

/// Turns a stream of bytes, cut anywhere, into messages.
class FrameDecoder {
 public:
  explicit FrameDecoder(MessageLimits limits) : limits_(limits) {}

  void feed(std::string_view bytes);
  /// The next whole message. Throws as soon as the bytes cannot be one.
  std::optional<Json> next();
  /// After next() gave nothing: how many bytes can be fed without passing the end of a frame.
  size_t missing() const;
  /// The bytes fed that are not yet part of a message.
  std::string_view pending() const { return std::string_view(pending_).substr(consumed_); }

 private:
  MessageLimits limits_;
  std::string pending_;
  size_t consumed_ = 0;
};

}  // namespace rdmascope::control
