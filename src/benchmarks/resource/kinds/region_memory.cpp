#include "benchmarks/resource/kinds/region_memory.h"

#include "base/units.h"

namespace rdmascope::benchmarks::resource {

RegionMemory::RegionMemory(const ThreadSetup& setup)
    : setup_(setup), is_dedicated_(setup.options.pages == Pages::dedicated) {
  const Options& options = setup.options;
  verbs::require_odp(*setup.context(), options.registration);
  if (options.registration.odp == verbs::Odp::off) {
    setup.opened->require_within("size", options.size, "max_mr_size",
                                 setup.port().limits.max_mr_size);
  }
}

void RegionMemory::require_room(const Options& options, uint64_t regions) {
  const memory::Options& memory = options.memory;
  const bool stays_untouched = options.registration.odp != verbs::Odp::off &&
                               !options.registration.prefetch &&
                               memory.prefault != memory::Prefault::write && !memory.pattern &&
                               !memory.lock && !memory.uses_reserved_pages();
  if (stays_untouched) return;
  uint64_t buffers = options.pages == Pages::dedicated
                         ? regions
                         : std::min<uint64_t>(regions, options.common.threads);
  if (kind_of(options).changes_regions && options.change == Change::translation) buffers *= 2;
  memory::require_memory(options.size, buffers, memory);
}

void RegionMemory::provide(uint64_t regions) {
  // Smaller ones cannot use the memory up between two of the worker's looks at it.
  constexpr uint64_t kLargeBuffer = 4 * kMiB;
  const Options& options = setup_.options;
  const memory::Options& memory = options.memory;
  while (buffers_.size() < (is_dedicated_ ? regions : std::min<uint64_t>(regions, 1))) {
    if (options.seeks_ceiling() && !buffers_.empty() && options.size >= kLargeBuffer &&
        !memory.uses_reserved_pages()) {
      require_room(options, options.common.threads + 1);
    }
    setup_.stop.check();
    memory::Buffer buffer(options.size, memory);
    if (memory.prefault != memory::Prefault::none) {
      setup_.time("page_fault", [&] { buffer.prefault(setup_.stop); });
    }
    if (memory.pattern) setup_.time("fill", [&] { buffer.fill(setup_.stop); });
    if (memory.lock) setup_.time("lock", [&] { buffer.lock(); });
    buffers_.push_back(std::move(buffer));
  }
}

}  // namespace rdmascope::benchmarks::resource
