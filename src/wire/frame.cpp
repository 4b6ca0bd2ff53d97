#include "wire/frame.h"

#include <fmt/format.h>

#include <utility>

namespace rdmascope::wire {
namespace {

/// Of all messages. Raise it when the last release would misread one: ends that differ do not talk.
constexpr uint8_t kProtocolVersion = 2;

constexpr std::string_view kMagic = "RDS";
constexpr size_t kHeaderSize = 8;

std::string frame_header(size_t length) {
  std::string header(kMagic);
  header += static_cast<char>(kProtocolVersion);
  for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(length >> shift & 0xff);
  return header;
}

Error bad_frame(std::string cause, std::string remedy) {
  return Error(control_fault({.message = "could not read a control message",
                              .cause = std::move(cause),
                              .remedy = std::move(remedy)}));
}

size_t body_length(std::string_view header) {
  size_t length = 0;
  for (const char byte : header.substr(4, 4)) length = length << 8 | static_cast<uint8_t>(byte);
  return length;
}

void check_shape(std::string_view text, const MessageLimits& limits) {
  switch (excess_in_json(text, limits.depth, limits.keys)) {
    case JsonExcess::none: return;
    case JsonExcess::depth:
      throw bad_frame(fmt::format("it nests deeper than the limit of {}", limits.depth),
                      "use the same version on both ends, or raise serve's --max-nesting");
    case JsonExcess::keys:
      throw bad_frame(fmt::format("an object in it has over {} keys", format_count(limits.keys)),
                      kSameVersion);
  }
}

Message parse_message(std::string_view text, const MessageLimits& limits) {
  check_shape(text, limits);
  Json message = Json::parse(text, nullptr, false);
  if (!message.is_object() || !message["type"].is_string())
    throw bad_frame("it is not a JSON object with a type", kSameVersion);
  std::string type = message["type"];
  return {std::move(type), std::move(message)};
}

}  // namespace

// The type goes in as text, which spares the body a copy.
std::string frame_of(std::string_view type, const Json& body) {
  const std::string members =
      body.empty() ? "}"
                   : ',' + body.dump(-1, ' ', false, Json::error_handler_t::replace).substr(1);
  const std::string text = fmt::format(R"({{"type":"{}"{})", type, members);
  return frame_header(text.size()) + text;
}

std::string heartbeat_frame() { return frame_header(0); }

void FrameDecoder::feed(std::string_view bytes) {
  pending_.erase(0, std::exchange(consumed_, 0));
  pending_ += bytes;
}

size_t FrameDecoder::missing() const {
  const std::string_view bytes = pending();
  return kHeaderSize + (bytes.size() < kHeaderSize ? 0 : body_length(bytes)) - bytes.size();
}

std::optional<Message> FrameDecoder::next() {
  while (true) {
    // An idle channel must not hold on to the room of its largest message.
    if (consumed_ == pending_.size())
      pending_.erase(0, std::exchange(consumed_, 0)).shrink_to_fit();
    const std::string_view bytes = pending();
    if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
      throw bad_frame("it is not in rdmascope's protocol",
                      "check the port: only rdmascope's own clients can talk to rdmascope serve");
    }
    if (bytes.size() < kHeaderSize) return {};
    if (const auto version = static_cast<uint8_t>(bytes[3]); version != kProtocolVersion) {
      throw bad_frame(
          fmt::format("the other end is of another release of rdmascope, with protocol version {} "
                      "and not {}",
                      version, kProtocolVersion),
          "install the same release on both, or start the other end with --launch ssh "
          "--copy-program");
    }
    const size_t length = body_length(bytes);
    if (length > limits_.bytes) {
      throw bad_frame(fmt::format("it has {}, over the limit of {}", format_size(length),
                                  format_size(limits_.bytes)),
                      "ask for less in one run, or raise serve's --max-message");
    }
    if (bytes.size() < kHeaderSize + length) return {};
    std::optional<Message> message;
    if (length > 0) message = parse_message(bytes.substr(kHeaderSize, length), limits_);
    consumed_ += kHeaderSize + length;
    if (message) return message;
  }
}

}  // namespace rdmascope::wire
