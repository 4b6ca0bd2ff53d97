#include "profile/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

#include "base/error.h"
#include "base/units.h"
#include "host/memory.h"

namespace rdmascope::profile {

// Two rings fit what kernel.perf_event_mlock_kb allows for each CPU by default.
PerfRing::PerfRing(perf_event_attr attributes, int process, int cpu)
    : event_(static_cast<int>(
          syscall(SYS_perf_event_open, &attributes, process, cpu, -1, PERF_FLAG_FD_CLOEXEC))) {
  if (!event_) throw call_error("could not sample the kernel", "perf_event_open");
  bytes_ = (process == 0 ? 256 : 128) * kKiB + host::page_size();
  void* mapped = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0);
  if (mapped == MAP_FAILED) throw call_error("could not sample the kernel", "mmap");
  page_ = static_cast<perf_event_mmap_page*>(mapped);
}

PerfRing::~PerfRing() { munmap(page_, bytes_); }

void PerfRing::disable() const { ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0); }

// Records are whole words, and one may wrap around the ring's end.
void PerfRing::drain(const Take& take) {
  const auto* words =
      reinterpret_cast<const uint64_t*>(reinterpret_cast<const char*>(page_) + page_->data_offset);
  const uint64_t ring_words = page_->data_size / sizeof(uint64_t);
  const uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
  for (uint64_t next = page_->data_tail / sizeof(uint64_t); next < head / sizeof(uint64_t);) {
    const auto header = std::bit_cast<perf_event_header>(words[next++ % ring_words]);
    body_.resize(header.size / sizeof(uint64_t) - 1);
    for (uint64_t& word : body_) word = words[next++ % ring_words];
    take(header, body_);
  }
  __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace rdmascope::profile
