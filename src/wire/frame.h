#pragma once

#include "base/error.h"
#include "base/units.h"

namespace rdmascope::wire {

// A frame is "RDS", a version byte, a 32-bit big-endian length, and that many bytes of a JSON
// object with a "type". A frame of length 0 is a heartbeat.

/// Makes a struct a message of that type, with these members.
#define MESSAGE(type, ...)                        \
  static constexpr std::string_view kType = type; \
  SPARSE_FIELDS(__VA_ARGS__)

/// One that has come, of a type that is yet to be seen.
struct Message {
  std::string type;
  Json body;

  template <typename Kind>
  bool is() const {
    return type == Kind::kType;
  }
  /// Throws if it is malformed.
  template <typename Kind>
  Kind as() const {
    return decode<Kind>(body);
  }
};

/// Throws unless a peer's list has exactly that many entries.
template <typename List>
void require_length(const List& list, size_t count) {
  if (list.size() != count) throw protocol_error("a list does not have an entry for each");
}

/// Why an end hangs up.
struct Refusal {
  Fault reason;
  MESSAGE("refusal", reason)
};

/// How large a message may be. The defaults suit one from a client; results need more.
struct MessageLimits {
  uint64_t bytes = kMiB;
  uint32_t depth = 32;
  /// Of one object, whose parsing takes time in the square of their number.
  uint32_t keys = 1024;
};

constexpr MessageLimits kResultLimits{.bytes = kGiB, .depth = 32, .keys = 65'536};

std::string frame_of(std::string_view type, const Json& body);
template <typename Kind>
std::string frame_of(const Kind& message) {
  return frame_of(Kind::kType, encode(message));
}
std::string heartbeat_frame();

/// Turns a stream of bytes, cut anywhere, into messages.
class FrameDecoder {
 public:
  explicit FrameDecoder(MessageLimits limits) : limits_(limits) {}

  void feed(std::string_view bytes);
  /// The next whole message. Throws as soon as the bytes cannot be one.
  std::optional<Message> next();
  /// After next() gave nothing: how many bytes can be fed without passing the end of a frame.
  size_t missing() const;
  /// The bytes fed that are not yet part of a message.
  std::string_view pending() const { return std::string_view(pending_).substr(consumed_); }

 private:
  MessageLimits limits_;
  std::string pending_;
  size_t consumed_ = 0;
};

}  // namespace rdmascope::wire
