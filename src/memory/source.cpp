#include "memory/source.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/text.h"
#include "host/limits.h"
#include "host/pci.h"
#include "host/sysfs.h"

namespace rdmascope::memory {
namespace {

/// The first that the options choose is taken.
constexpr std::array kSources{&kGpuMemory, &kReservedHugePages, &kAnonymousMapping, &kHeap};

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

Place Place::parse(const std::string& text, std::string_view option) {
  if (text.empty() || text == "host") return {};
  const size_t colon = text.find(':');
  Place place{.kind = text.substr(0, colon)};
  if (colon != std::string::npos) {
    place.index = parse_plain<uint16_t>(text.substr(colon + 1));
    place.address = host::parse_pci_address(text.substr(colon + 1)).value_or("");
  }
  const bool is_known =
      std::ranges::any_of(kGpuDrivers, [&](const auto& one) { return one.first == place.kind; });
  if (is_known && (colon == std::string::npos || place.index || !place.address.empty()))
    return place;
  throw usage_error(
      fmt::format("{} cannot be '{:.60}'", option, text),
      "give host, cuda or rocm; or one GPU by its number or its PCI address, as in cuda:1");
}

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

void Options::copy(CopyDirection direction, void* to, const void* from, size_t bytes) const {
  source().copy(direction, to, from, bytes, *this);
}

const Source& Options::source() const {
  if (given_source != nullptr) return *given_source;
  return **std::ranges::find_if(kSources, [&](const Source* one) { return one->is_chosen(*this); });
}

uint64_t Options::page_bytes() const {
  if (is_on_gpu()) return gpu_registration == GpuRegistration::direct ? 2 * kMiB : 64 * kKiB;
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

const Source kHeap{.is_chosen = [](const Options& /*options*/) { return true; },
                   .call = "posix_memalign",
                   .allocate = take_from_heap};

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
