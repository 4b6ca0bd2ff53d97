#pragma once

#include "base/text.h"
#include "fuzz/invariant.h"
#include "wire/frame.h"
#include "wire/handshake.h"

namespace rdmascope::fuzz::frames {

constexpr wire::MessageLimits kLimits{.bytes = 1024, .depth = 6, .keys = 12};

inline uint32_t depth_of(const Json& value) {
  if (!value.is_structured()) return 0;
  require(value.is_array() || value.size() <= kLimits.keys, "no object has too many keys");
  uint32_t deepest = 0;
  for (const Json& part : value) deepest = std::max(deepest, depth_of(part));
  return deepest + 1;
}

/// The messages before the first refusal. A `piece` of 0 feeds what the decoder says is missing.
inline std::vector<Json> decode(std::string_view stream, size_t piece) {
  std::vector<Json> messages;
  wire::FrameDecoder decoder(kLimits);
  accepts([&] {
    while (!stream.empty()) {
      require(decoder.missing() > 0 && decoder.missing() <= kLimits.bytes, "missing() is bounded");
      const std::string_view bytes = stream.substr(0, piece == 0 ? decoder.missing() : piece);
      stream.remove_prefix(bytes.size());
      decoder.feed(bytes);
      while (auto message = decoder.next()) {
        require(piece != 0 || decoder.pending().empty(), "missing() stops at a frame's end");
        messages.push_back(std::move(message->body));
      }
    }
  });
  return messages;
}

inline void exercise_stream(std::string_view stream) {
  const std::vector<Json> messages = decode(stream, stream.size());
  require(decode(stream, 3) == messages && decode(stream, 0) == messages,
          "where a stream is cut does not matter");
  wire::Token token{"secret"};
  wire::ServerHandshake handshake(token);
  for (const Json& message : messages) {
    require(depth_of(message) <= kLimits.depth, "no message nests too deep");
    accepts([&] {
      handshake.answer({message.at("type"), message});
      require(!handshake.may_welcome(), "nobody guesses the proof");
    });
    accepts([&] { rdmascope::decode<wire::Refusal>(message).reason.headline(); });
  }
}

/// The bytes as they are, and then each line of them in a frame, which gets further.
inline void exercise(std::string_view bytes) {
  exercise_stream(bytes);
  std::string framed;
  for (const std::string& line : split(bytes, '\n')) {
    framed += wire::heartbeat_frame().substr(0, 6);
    framed += {static_cast<char>(line.size() >> 8), static_cast<char>(line.size())};
    framed += line;
  }
  exercise_stream(framed);
  const std::string secret = wire::secret_in(bytes);
  require(trim(secret) == secret, "a token has no white space around it");
}

}  // namespace rdmascope::fuzz::frames
