#include "control/frame.h"

#include <fmt/format.h>

#include "base/error.h"

namespace rdmascope::control {
namespace {

constexpr std::string_view kMagic = "RDS";
constexpr size_t kHeaderSize = 8;

std::string frame_header(size_t length) {
  std::string header(kMagic);
  header += static_cast<char>(kProtocolVersion);
  for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(length >> shift & 0xff);
  return header;
}

Error bad_frame(std::string cause, std::string remedy) {
  return Error({.message = "could not read the peer's message",
                .cause = std::move(cause),
                .remedy = std::move(remedy),
                .step = "control"});
}

Json parse_message(std::string_view text, uint32_t most_depth) {
  const auto guard = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (static_cast<uint32_t>(depth) <= most_depth) return true;
    throw bad_frame(fmt::format("it nests deeper than the limit of {}", most_depth),
                    "use the same version of rdmascope on both ends");
  };
  Json message = Json::parse(text, guard, false);
  if (!message.is_object() || !message["type"].is_string()) {
    throw bad_frame("it is not a JSON object with a type",
                    "use the same version of rdmascope on both ends");
  }
  return message;
}

}  // namespace

std::string encode_frame(const Json& message) {
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  return frame_header(body.size()) + body;
}

std::string heartbeat_frame() { return frame_header(0); }

std::optional<Json> FrameDecoder::next() {
  while (true) {
    const std::string_view bytes = pending_;
    if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
      throw bad_frame("the other end does not speak rdmascope's protocol",
                      "check the port: it must be that of rdmascope serve");
    }
    if (bytes.size() < kHeaderSize) return {};
    if (const auto version = static_cast<uint8_t>(bytes[3]); version != kProtocolVersion) {
      throw bad_frame(
          fmt::format("it is of protocol version {}, not {}", version, kProtocolVersion),
          "use the same version of rdmascope on both ends");
    }
    size_t length = 0;
    for (const char byte : bytes.substr(4, 4)) length = length << 8 | static_cast<uint8_t>(byte);
    if (length > limits_.bytes) {
      throw bad_frame(fmt::format("it has {}, over the limit of {}", format_size(length),
                                  format_size(limits_.bytes)),
                      "ask for less in one run");
    }
    if (bytes.size() < kHeaderSize + length) return {};
    std::optional<Json> message;
    if (length > 0) message = parse_message(bytes.substr(kHeaderSize, length), limits_.depth);
    pending_.erase(0, kHeaderSize + length);
    if (message) return message;
  }
}

}  // namespace rdmascope::control
