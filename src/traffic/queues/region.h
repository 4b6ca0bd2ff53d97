#pragma once

#include "host/memory.h"
#include "traffic/queues/slots.h"
#include "verbs/memory_region.h"

namespace rdmascope::traffic {

/// A buffer and its registration.
class Region {
 public:
  Region(ibv_pd& pd, uint64_t bytes, unsigned access, const Stop& stop,
         const host::MemoryOptions& memory = {}, const verbs::RegistrationOptions& how = {})
      : buffer_(std::max<uint64_t>(bytes, 1), memory) {
    buffer_.prepare(stop);
    mr_ = verbs::register_memory(pd, buffer_.bytes(), access, how);
  }

  Slots slots(uint64_t offset, uint64_t stride) const {
    return {buffer_.data() + offset, stride, mr_->lkey};
  }
  uint32_t remote_key() const { return mr_->rkey; }

 private:
  host::Buffer buffer_;
  verbs::Mr mr_;
};

}  // namespace rdmascope::traffic
