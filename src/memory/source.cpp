#include "memory/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "host/memory.h"
#include "host/sysfs.h"

namespace rdmascope::memory {

void Options::validate() const {
  if (align && !std::has_single_bit(*align)) {
    throw usage_error(fmt::format("--align cannot be {}", *align), "give a power of two");
  }
}

const Source& Options::source() const {
  if (given_source != nullptr) return *given_source;
  return **std::ranges::find_if(kSources, [&](const Source* one) { return one->is_chosen(*this); });
}

uint64_t Options::page_bytes() const {
  if (huge_pages.value_or(HugePages::none) == HugePages::none) return host::page_size();
  if (huge_pages != HugePages::transparent)
    return huge_pages == HugePages::one_gib ? kGiB : 2 * kMiB;
  // On arm64 with pages of 64 KiB it is 512 MiB.
  static const uint64_t kTransparent =
      host::read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").value_or(2 * kMiB);
  return kTransparent;
}

void require_host_memory(uint64_t bytes, const Options& /*options*/) {
  const auto available = host::available_memory();
  if (!available || bytes <= *available) return;
  Fault fault = call_fault("could not get " + format_size(bytes) + " of memory", "mmap", ENOMEM);
  fault.cause = fmt::format("only {} is available (MemAvailable, or the cgroup's memory.max)",
                            format_size(*available));
  fault.remedy = "ask for a smaller --size, or for fewer buffers";
  throw Error(fault);
}

}  // namespace rdmascope::memory
