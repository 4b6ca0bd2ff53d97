#include "memory/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "host/memory.h"
#include "host/sysfs.h"

namespace rdmascope::memory {

void Options::validate() const {
  Place::parse(place);
  if (align && !std::has_single_bit(*align)) {
    throw usage_error(fmt::format("--align cannot be {}", *align), "give a power of two");
  }
}

void Options::refuse_idle(bool has_host_memory, bool has_gpu_memory,
                          const verbs::RegistrationOptions& how) const {
  if (!has_gpu_memory &&
      gpu_registration.value_or(GpuRegistration::automatic) != GpuRegistration::automatic)
    throw usage_error("--gpu-registration is for GPU memory", "add --memory cuda, or leave it out");
  if (has_gpu_memory && how.odp != verbs::Odp::off)
    throw usage_error("GPU memory is never paged on demand", "leave --odp out");
  if (!has_host_memory && (huge_pages || mmap || lock || prefault != Prefault::write)) {
    throw usage_error("--huge-pages, --mmap, --prefault and --lock are for host memory",
                      "leave them out");
  }
}

void Options::copy(Direction direction, void* to, const void* from, size_t bytes) const {
  source().copy(direction, to, from, bytes, *this);
}

const Source& Options::source() const {
  if (given_source != nullptr) return *given_source;
  return **std::ranges::find_if(kSources, [&](const Source* one) { return one->is_chosen(*this); });
}

uint64_t Options::page_bytes() const {
  if (is_on_gpu()) return 64 * kKiB;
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
