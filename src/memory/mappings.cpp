#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>

#include "host/memory.h"
#include "host/sysfs.h"
#include "memory/source.h"

namespace rdmascope::memory {
namespace {

constexpr const char* kTransparentPagesSwitch = "/sys/kernel/mm/transparent_hugepage/enabled";

std::filesystem::path pool_directory(uint64_t page_bytes) {
  return fmt::format("/sys/kernel/mm/hugepages/hugepages-{}kB", page_bytes / kKiB);
}

uint64_t free_huge_pages(uint64_t page_bytes) {
  const auto count = [&](const char* name) {
    return host::read_number(pool_directory(page_bytes) / name).value_or(0);
  };
  return count("free_hugepages") + count("nr_overcommit_hugepages") - count("surplus_hugepages") -
         count("resv_hugepages");
}

Error huge_pages_error(uint64_t pages, uint64_t page_bytes) {
  Fault fault = call_fault(fmt::format("could not get {} of {}", format_count(pages, "huge page"),
                                       format_size(page_bytes)),
                           "mmap", ENOMEM);
  fault.kind = FaultKind::unsupported;
  const std::filesystem::path setting = pool_directory(page_bytes) / "nr_hugepages";
  if (const auto reserved = host::read_number(setting)) {
    const uint64_t free = free_huge_pages(page_bytes);
    fault.cause = fmt::format("{} are reserved (nr_hugepages), and {} of them free",
                              format_count(*reserved), format_count(free));
    fault.remedy = fmt::format("echo {} | sudo tee {}",
                               *reserved + (pages > free ? pages - free : pages), setting.string());
  } else {
    fault.cause = "this CPU or kernel has no huge pages of that size";
    fault.remedy = "choose one of the sizes in /sys/kernel/mm/hugepages";
  }
  return Error(fault);
}

void require_transparent_pages() {
  const std::string policy = host::read_line(kTransparentPagesSwitch);
  if (!policy.empty() && policy.find("[never]") == std::string::npos) return;
  throw unsupported_error("could not get transparent huge pages", "they are switched off",
                          fmt::format("echo madvise | sudo tee {}", kTransparentPagesSwitch));
}

Allocation map(uint64_t length, int flags) {
  void* start =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start),
          {[](void* mapped, size_t bytes) { munmap(mapped, bytes); }, length}};
}

Allocation map_ordinary_pages(uint64_t bytes, const Options& options) {
  if (options.huge_pages == HugePages::transparent) require_transparent_pages();
  return map(bytes + options.alignment() - host::page_size(), MAP_NORESERVE);
}

Allocation map_huge_pages(uint64_t bytes, const Options& options) {
  const uint64_t page_bytes = options.page_bytes();
  const uint64_t length = bytes + options.alignment() - page_bytes;
  Allocation pages = map(length, MAP_HUGETLB | std::countr_zero(page_bytes) << MAP_HUGE_SHIFT);
  if (!pages) throw huge_pages_error(length / page_bytes, page_bytes);
  return pages;
}

void require_huge_pages(uint64_t bytes, const Options& options) {
  const uint64_t pages = bytes / options.page_bytes();
  if (pages > free_huge_pages(options.page_bytes()))
    throw huge_pages_error(pages, options.page_bytes());
}

}  // namespace

const Source kReservedHugePages{
    .is_chosen = [](const Options& options) { return options.uses_reserved_pages(); },
    .call = "mmap",
    .allocate = map_huge_pages,
    .require_room = require_huge_pages};

const Source kAnonymousMapping{.is_chosen =
                                   [](const Options& options) {
                                     return options.mmap ||
                                            options.huge_pages == HugePages::transparent;
                                   },
                               .call = "mmap",
                               .allocate = map_ordinary_pages};

}  // namespace rdmascope::memory
