#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <string>

namespace rdmascope::datapath {

/// A work request's id, which is all that a failed completion tells of it.
struct WorkId {
  static constexpr uint64_t kReceive = uint64_t{1} << 63;

  static constexpr uint64_t for_send(uint32_t qp_index, uint32_t freed) {
    return uint64_t{qp_index} << 32 | freed;
  }
  static constexpr uint64_t for_receive(uint32_t qp_index, uint32_t slot) {
    return kReceive | for_send(qp_index, slot);
  }

  bool is_receive() const { return (value & kReceive) != 0; }
  uint32_t qp_index() const { return static_cast<uint32_t>((value & ~kReceive) >> 32); }
  /// The send queue's slots that this completion frees.
  uint32_t freed() const { return static_cast<uint32_t>(value); }
  /// Of a send: it is the request of a flow control, whose slot is its own.
  bool is_beside_window() const { return freed() == 0; }
  /// Where a receive's data is.
  uint32_t slot() const { return static_cast<uint32_t>(value); }

  uint64_t value;
};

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
