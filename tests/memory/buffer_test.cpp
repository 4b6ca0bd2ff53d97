#include "memory/buffer.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "host/limits.h"

namespace rdmascope::memory {
namespace {

size_t resident_pages_of(const Buffer& buffer) {
  std::vector<unsigned char> pages(buffer.size() / host::page_size());
  EXPECT_EQ(mincore(buffer.data(), buffer.size(), pages.data()), 0);
  return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

TEST(Buffer, IsAlignedAsAskedAndBelowAPageNoBetter) {
  for (const bool mapped : {false, true}) {
    const Buffer coarse(100, {.align = kMiB, .mmap = mapped});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(coarse.data()) % kMiB, 0U);
    const Buffer fine(100, {.align = 64, .mmap = mapped});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(fine.data()) % 128, 64U);
  }
}

TEST(Buffer, IsFreshEvenWhenTheHeapReusesItsPages) {
  const Stop stop(Interrupt::never());
  for (int round = 0; round < 3; ++round) {
    const Buffer buffer(8 * host::page_size(), {.huge_pages = HugePages::none, .pattern = 7});
    EXPECT_EQ(resident_pages_of(buffer), 0U);
    buffer.prefault(stop);
    EXPECT_EQ(resident_pages_of(buffer), 8U);
    EXPECT_EQ(buffer.bytes().back(), std::byte{0});
    buffer.fill(stop);
    EXPECT_EQ(std::ranges::count(buffer.bytes(), std::byte{7}), std::ssize(buffer.bytes()));
  }
}

TEST(RequireMemory, RefusesWhatNoHostHas) {
  EXPECT_NO_THROW(require_memory(kKiB, 1, {}));
  EXPECT_THROW(require_memory(kGiB * kGiB, kGiB, {}), Error);
}

}  // namespace
}  // namespace rdmascope::memory
