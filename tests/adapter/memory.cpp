#include "memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace rdmascope::adapter {

void require(bool condition, int error) {
  if (!condition) throw Refusal{error};
}

bool AddressSpace::try_read(uint64_t address, void* to, size_t bytes) const {
  const iovec here{to, bytes};
  const iovec there{reinterpret_cast<void*>(address), bytes};
  if (bytes == 0) return true;
  if (pid != 0) return process_vm_readv(pid, &here, 1, &there, 1, 0) == static_cast<ssize_t>(bytes);
  std::memcpy(to, there.iov_base, bytes);
  return true;
}

bool AddressSpace::try_write(uint64_t address, const void* from, size_t bytes) const {
  const iovec here{const_cast<void*>(from), bytes};
  const iovec there{reinterpret_cast<void*>(address), bytes};
  if (bytes == 0) return true;
  if (pid != 0)
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == static_cast<ssize_t>(bytes);
  std::memcpy(there.iov_base, from, bytes);
  return true;
}

void AddressSpace::read(uint64_t address, void* to, size_t bytes) const {
  require(try_read(address, to, bytes), EFAULT);
}

void AddressSpace::write(uint64_t address, const void* from, size_t bytes) const {
  require(try_write(address, from, bytes), EFAULT);
}

Extents in_the_model(const void* bytes, uint64_t length) {
  return {{{}, reinterpret_cast<uintptr_t>(bytes), length}};
}

uint64_t length_of(const Extents& extents) {
  uint64_t length = 0;
  for (const Extent& extent : extents) length += extent.length;
  return length;
}

bool copy(const Extents& from, const Extents& to) {
  static std::array<uint8_t, size_t{256} * 1024> bounce;
  uint64_t left = length_of(from);
  auto next_target = to.begin();
  Extent target;
  for (Extent source : from) {
    while (source.length > 0) {
      while (target.length == 0) {
        if (next_target == to.end()) return false;
        target = *next_target++;
      }
      const size_t bytes = std::min({source.length, target.length, bounce.size()});
      left -= bytes;
      // One process_vm_writev promises no order.
      const size_t first = bytes - (left == 0 ? 1 : 0);
      if (!source.space.try_read(source.address, bounce.data(), bytes) ||
          !target.space.try_write(target.address, bounce.data(), first) ||
          !target.space.try_write(target.address + first, bounce.data() + first, bytes - first)) {
        return false;
      }
      for (Extent* extent : {&source, &target}) {
        extent->address += bytes;
        extent->length -= bytes;
      }
    }
  }
  return true;
}

}  // namespace rdmascope::adapter
