#include <sys/mman.h>

#include <cstdlib>

#include "memory/source.h"

namespace rdmascope::memory {
namespace {

// NOLINTNEXTLINE(*-no-malloc): posix_memalign gave it
void free_to_heap(void* start, size_t /*length*/) { std::free(start); }

void unlock_and_free(void* start, size_t length) {
  munlock(start, length);
  free_to_heap(start, length);
}

Allocation take_from_heap(uint64_t bytes, const Options& options) {
  void* start = nullptr;
  if (posix_memalign(&start, options.alignment(), bytes) != 0) return nullptr;
  // The heap hands out pages that are resident already, and hold old data.
  if (madvise(start, bytes, MADV_DONTNEED) != 0) std::memset(start, 0, bytes);
  return {static_cast<std::byte*>(start), {options.lock ? unlock_and_free : free_to_heap, bytes}};
}

}  // namespace

const Source kHeap{.is_chosen = [](const Options& /*options*/) { return true; },
                   .call = "posix_memalign",
                   .allocate = take_from_heap};

}  // namespace rdmascope::memory
