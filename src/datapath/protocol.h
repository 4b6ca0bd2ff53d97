#pragma once

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/json.h"

// Reading what a peer sends about its QPs.
namespace rdmascope::datapath {

/// For a message that a peer of this version would not send.
inline Error protocol_error(std::string what) {
  return Error({.message = "the peer sent something that does not fit this run",
                .cause = std::move(what),
                .remedy = "use the same version of rdmascope on both ends"});
}

/// A peer's array, which must have exactly `count` whole numbers.
inline std::vector<uint64_t> read_numbers(const Json& sent, size_t count) {
  if (!sent.is_array() || sent.size() != count ||
      !std::ranges::all_of(sent, &Json::is_number_unsigned)) {
    throw protocol_error("a list does not have a number for each QP");
  }
  return sent.get<std::vector<uint64_t>>();
}

/// The private data by which a request names its QP, and its reading.
inline std::string encode_index(uint32_t index) {
  const uint32_t wire = htobe32(index);
  return {reinterpret_cast<const char*>(&wire), sizeof wire};
}

inline uint32_t decode_index(std::string_view private_data) {
  uint32_t wire = UINT32_MAX;
  if (private_data.size() >= sizeof wire) std::memcpy(&wire, private_data.data(), sizeof wire);
  return be32toh(wire);
}

}  // namespace rdmascope::datapath
