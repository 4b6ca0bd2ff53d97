#include "host/memory.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/clock.h"
#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

constexpr const char* kTransparentPagesSwitch = "/sys/kernel/mm/transparent_hugepage/enabled";

uint64_t round_up_to(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

uint64_t page_size_of(const MemoryOptions& options) {
  if (options.huge_pages.value_or(HugePages::none) == HugePages::none) return page_size();
  return options.huge_pages == HugePages::one_gib ? kGiB : 2 * kMiB;
}

// Below a page, the start is aligned to --align and no better, so that the option has an effect.
uint64_t start_offset(const MemoryOptions& options) {
  return options.align.value_or(page_size()) < page_size() ? *options.align : 0;
}

uint64_t footprint_of(uint64_t bytes, const MemoryOptions& options) {
  return round_up_to(std::max<uint64_t>(bytes, 1) + start_offset(options), page_size_of(options));
}

std::filesystem::path pool_directory(uint64_t page_bytes) {
  return fmt::format("/sys/kernel/mm/hugepages/hugepages-{}kB", page_bytes / kKiB);
}

uint64_t free_huge_pages(uint64_t page_bytes) {
  const auto count = [&](const char* name) {
    return read_number(pool_directory(page_bytes) / name).value_or(0);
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
  if (const auto reserved = read_number(setting)) {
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
  const std::string policy = read_line(kTransparentPagesSwitch);
  if (!policy.empty() && policy.find("[never]") == std::string::npos) return;
  throw unsupported_error("could not get transparent huge pages", "they are switched off",
                          fmt::format("echo madvise | sudo tee {}", kTransparentPagesSwitch));
}

std::optional<uint64_t> cgroup_headroom() {
  const std::string own = read_field("/proc/self/cgroup", "0");  // ":/path", in version 2
  std::optional<uint64_t> least;
  std::filesystem::path group = own.empty() ? "/" : own.substr(1);
  for (bool at_root = false; !at_root; group = group.parent_path()) {
    at_root = !group.has_relative_path();
    const std::filesystem::path directory = "/sys/fs/cgroup" / group.relative_path();
    const auto most = read_number(directory / "memory.max");
    if (!most) continue;
    uint64_t used = read_number(directory / "memory.current").value_or(0);
    std::ifstream statistics(directory / "memory.stat");
    std::string name;
    for (uint64_t amount = 0; statistics >> name >> amount;) {
      if (name == "active_file" || name == "inactive_file") used -= std::min(used, amount);
    }
    least = std::min(least.value_or(*most), *most - std::min(*most, used));
  }
  return least;
}

// In pieces, since hundreds of gigabytes take minutes.
template <typename Action>
void for_each_piece(std::span<std::byte> bytes, const Stop& stop, Action action) {
  constexpr size_t kPiece = 32 * kMiB;
  for (size_t done = 0; done < bytes.size(); done += kPiece) {
    stop.check();
    action(bytes.subspan(done, std::min(kPiece, bytes.size() - done)));
  }
}

}  // namespace

void MemoryOptions::describe(options::Table& table) {
  table.choice("huge-pages", huge_pages, {"none", "2M", "1G", "transparent"},
               "the memory's pages; by default as the system gives them");
  table.size("align", align, "the memory's alignment; by default a page").range(1, kGiB);
  table.flag("mmap", mmap, "take the memory from mmap, not from the heap");
  table.choice("prefault", prefault, {"write", "read", "none"},
               "how each page is touched before it is registered");
  table.count("fill", pattern, "fill the memory with this byte before it is registered");
  table.flag("lock", lock, "lock the memory (mlock) before it is registered");
}

void MemoryOptions::validate() const {
  if (align && !std::has_single_bit(*align)) {
    throw usage_error(fmt::format("--align cannot be {}", *align), "give a power of two");
  }
}

uint64_t page_size() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

std::optional<uint64_t> available_memory() {
  const auto on_host = parse_size(read_field("/proc/meminfo", "MemAvailable"));
  if (!on_host) return {};
  return std::min(*on_host, cgroup_headroom().value_or(*on_host));
}

void require_memory(uint64_t bytes, uint64_t buffers, const MemoryOptions& options) {
  const auto total = static_cast<uint64_t>(
      std::min<Uint128>(Uint128{footprint_of(bytes, options)} * buffers, options::kMax));
  if (options.uses_reserved_pages()) {
    const uint64_t page_bytes = page_size_of(options);
    if (total / page_bytes <= free_huge_pages(page_bytes)) return;
    throw huge_pages_error(total / page_bytes, page_bytes);
  }
  if (const auto available = available_memory(); available && total > *available) {
    Fault fault = call_fault("could not get " + format_size(total) + " of memory", "mmap", ENOMEM);
    fault.cause = fmt::format("only {} is available (MemAvailable, or the cgroup's memory.max)",
                              format_size(*available));
    fault.remedy = "ask for a smaller --size, or for fewer buffers";
    throw Error(fault);
  }
}

Buffer::Buffer(uint64_t bytes, const MemoryOptions& options) : options_(options), size_(bytes) {
  const uint64_t page_bytes = page_size_of(options);
  const uint64_t alignment = std::max(options.align.value_or(1), page_bytes);
  const uint64_t footprint = footprint_of(bytes, options);
  const bool is_reserved = options.uses_reserved_pages();
  const bool is_mapped = options.mmap || page_bytes > page_size();
  if (options.huge_pages == HugePages::transparent) require_transparent_pages();

  void* start = nullptr;
  uint64_t length = footprint;
  if (is_mapped) {
    length += alignment - (is_reserved ? page_bytes : page_size());
    const int source =
        is_reserved ? MAP_HUGETLB | std::countr_zero(page_bytes) << MAP_HUGE_SHIFT : MAP_NORESERVE;
    start = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | source,
                   -1, 0);
    if (start == MAP_FAILED && is_reserved) throw huge_pages_error(length / page_bytes, page_bytes);
  } else if (posix_memalign(&start, alignment, length) != 0) {
    start = MAP_FAILED;
  }
  if (start == MAP_FAILED) {
    throw call_error("could not allocate " + format_size(bytes),
                     is_mapped ? "mmap" : "posix_memalign", ENOMEM);
  }
  allocation_ = {static_cast<std::byte*>(start), {length, is_mapped, options.lock}};
  const auto address = reinterpret_cast<uintptr_t>(start);
  std::byte* first_page = allocation_.get() + (round_up_to(address, alignment) - address);
  data_ = first_page + start_offset(options);

  // The heap hands out pages that are resident already, and hold old data.
  if (!is_mapped && madvise(first_page, footprint, MADV_DONTNEED) != 0) {
    std::memset(first_page, 0, footprint);
  }
  if (options.huge_pages == HugePages::none) madvise(first_page, footprint, MADV_NOHUGEPAGE);
  if (options.huge_pages == HugePages::transparent) madvise(first_page, footprint, MADV_HUGEPAGE);
}

void Buffer::Release::operator()(std::byte* start) const {
  if (is_mapped) {
    munmap(start, length);
    return;
  }
  if (is_locked) munlock(start, length);
  std::free(start);  // NOLINT(*-no-malloc): posix_memalign gave it
}

void Buffer::prepare(const Stop& stop) const {
  prefault(stop);
  fill(stop);
  lock();
}

void Buffer::prefault(const Stop& stop) const {
  if (options_.prefault == Prefault::none) return;
  const uint64_t stride = options_.uses_reserved_pages() ? page_size_of(options_) : page_size();
  const uint64_t offset = start_offset(options_);
  for_each_piece({data_ - offset, size_ + offset}, stop, [&](std::span<std::byte> piece) {
    volatile std::byte* start = piece.data();
    for (size_t at = 0; at < piece.size(); at += stride) {
      if (options_.prefault == Prefault::write) {
        start[at] = std::byte{0};
      } else {
        [[maybe_unused]] const std::byte read = start[at];
      }
    }
  });
}

void Buffer::fill(const Stop& stop) const {
  if (!options_.pattern) return;
  for_each_piece(bytes(), stop, [&](std::span<std::byte> piece) {
    std::memset(piece.data(), *options_.pattern, piece.size());
  });
}

void Buffer::lock() const {
  if (options_.lock && mlock(data_, size_) != 0) {
    const int error_number = errno;
    throw call_error("could not lock " + format_size(size_), calls::kMlock, error_number);
  }
}

}  // namespace rdmascope::host
