#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "memory/buffer.h"

namespace rdmascope::datapath {

/// Evenly spaced places for messages, in registered memory.
struct Slots {
  std::byte* first = nullptr;
  uint64_t stride = 0;
  uint32_t key = 0;

  std::byte* at(uint64_t slot) const { return first + slot * stride; }
  uint64_t address(uint64_t slot) const { return reinterpret_cast<uintptr_t>(at(slot)); }
};

/// A buffer and its registration, as one memory region or as `parts` of equal size.
class Region {
 public:
  Region(ibv_pd& pd, uint64_t bytes, unsigned access, const Stop& stop,
         const memory::Options& memory = {}, const verbs::RegistrationOptions& how = {},
         uint64_t parts = 1)
      : buffer_(std::max<uint64_t>(bytes, 1), memory), part_bytes_(buffer_.size() / parts) {
    buffer_.prepare(stop);
    verbs::DmaBuf exported = buffer_.export_dmabuf();
    for (uint64_t part = 0; part < parts; ++part, exported.offset += part_bytes_) {
      stop.check();
      const auto own = buffer_.bytes().subspan(part * part_bytes_, part_bytes_);
      // Data Direct registers only a whole dma-buf.
      if (exported.direct_bytes > 0 && parts > 1) exported = buffer_.export_dmabuf(own);
      const verbs::Mr& mr =
          mrs_.emplace_back(buffer_.register_part(pd, own, access, how, exported));
      local_keys_.push_back(mr->lkey);
      remote_keys_.push_back(mr->rkey);
    }
  }

  Slots slots(uint64_t offset, uint64_t stride) const {
    return {buffer_.data() + offset, stride, local_keys_[part_at(offset)]};
  }
  uint32_t remote_key() const { return remote_keys_.front(); }
  uint32_t remote_key_of(const Slots& slots) const {
    return remote_keys_[part_at(static_cast<uint64_t>(slots.first - buffer_.data()))];
  }
  /// By part.
  std::span<const uint32_t> local_keys() const { return local_keys_; }
  std::span<const uint32_t> remote_keys() const { return remote_keys_; }

 private:
  size_t part_at(uint64_t offset) const { return std::min(offset / part_bytes_, mrs_.size() - 1); }

  memory::Buffer buffer_;
  uint64_t part_bytes_;
  std::vector<verbs::Mr> mrs_;
  std::vector<uint32_t> local_keys_;
  std::vector<uint32_t> remote_keys_;
};

}  // namespace rdmascope::datapath
