#pragma once

#include <vector>

#include "base/error.h"
#include "base/json.h"

// Reading what a peer sends about its QPs.
namespace rdmascope::datapath {

/// For a message that a peer of this version would not send.
Error protocol_error(std::string what);
/// A peer's array, which must have exactly `count` whole numbers.
std::vector<uint64_t> read_numbers(const Json& sent, size_t count);

/// The private data by which a request names its QP, and its reading.
std::string encode_index(uint32_t index);
uint32_t decode_index(std::string_view private_data);

}  // namespace rdmascope::datapath
