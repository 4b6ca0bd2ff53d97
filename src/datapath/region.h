#pragma once

#include "datapath/slots.h"
#include "memory/buffer.h"

namespace rdmascope::datapath {

/// A buffer and its registration.
class Region {
 public:
  Region(ibv_pd& pd, uint64_t bytes, unsigned access, const Stop& stop,
         const memory::Options& memory = {}, const verbs::RegistrationOptions& how = {})
      : buffer_(std::max<uint64_t>(bytes, 1), memory) {
    buffer_.prepare(stop);
    mr_ = buffer_.register_on(pd, access, how);
  }

  Slots slots(uint64_t offset, uint64_t stride) const {
    return {buffer_.data() + offset, stride, mr_->lkey};
  }
  uint32_t remote_key() const { return mr_->rkey; }

 private:
  memory::Buffer buffer_;
  verbs::Mr mr_;
};

}  // namespace rdmascope::datapath
