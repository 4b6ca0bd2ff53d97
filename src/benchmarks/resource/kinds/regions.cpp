#include "base/units.h"
#include "benchmarks/resource/limit.h"
#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// The memory under one thread's regions: one buffer for all, or one for each.
class RegionMemory {
 public:
  /// Throws if the device cannot register such memory.
  explicit RegionMemory(const ThreadSetup& setup)
      : setup_(setup), is_dedicated_(setup.options.pages == Pages::dedicated) {
    const Options& options = setup.options;
    verbs::require_odp(*setup.context(), options.registration);
    if (options.registration.odp == verbs::Odp::off) {
      setup.opened->require_within("size", options.size, "max_mr_size",
                                   setup.port().limits.max_mr_size);
    }
  }

  /// Allocates for the first `regions`, timing page faults, filling and locking as side steps.
  void provide(uint64_t regions) {
    // Smaller ones cannot use the memory up between two of the worker's looks at it.
    constexpr uint64_t kLargeBuffer = 4 * kMiB;
    const Options& options = setup_.options;
    const memory::Options& memory = options.memory;
    while (buffers_.size() < (is_dedicated_ ? regions : std::min<uint64_t>(regions, 1))) {
      if (options.seeks_ceiling() && !buffers_.empty() && options.size >= kLargeBuffer &&
          !memory.uses_reserved_pages()) {
        require_region_memory(options, options.common.threads + 1);
      }
      setup_.stop.check();
      std::optional<memory::Buffer> made;
      const auto allocate = [&] { made.emplace(options.size, memory); };
      memory.is_on_gpu() ? setup_.time("allocate", allocate) : allocate();
      memory::Buffer& buffer = *made;
      if (buffer.has_page_faults()) {
        setup_.time("page_fault", [&] { buffer.prefault(setup_.stop); });
      }
      if (memory.pattern) setup_.time("fill", [&] { buffer.fill(setup_.stop); });
      if (memory.lock) setup_.time("lock", [&] { buffer.lock(); });
      verbs::DmaBuf exported;
      if (memory.is_dmabuf()) setup_.time("export", [&] { exported = buffer.export_dmabuf(); });
      buffers_.push_back({std::move(buffer), std::move(exported)});
    }
  }

  std::span<std::byte> of(size_t region) const { return backing_of(region).buffer.bytes(); }
  const verbs::DmaBuf& dmabuf_of(size_t region) const { return backing_of(region).exported; }
  void release() {
    while (setup_.options.memory.is_on_gpu() && !buffers_.empty())
      setup_.time("free", [&] { buffers_.pop_back(); });
    buffers_.clear();
  }

 private:
  struct Backing {
    memory::Buffer buffer;
    verbs::DmaBuf exported;
  };

  const Backing& backing_of(size_t region) const { return buffers_[is_dedicated_ ? region : 0]; }

  ThreadSetup setup_;
  bool is_dedicated_;
  std::vector<Backing> buffers_;
};

/// Regions of --size bytes, with local write access.
class MemoryRegions : public Factory {
 public:
  explicit MemoryRegions(const ThreadSetup& setup) : Factory(setup), memory_(setup) {}

  void prepare(uint64_t regions) { memory_.provide(regions); }
  void set_arguments(size_t index) {
    next_ = {memory_.of(index), IBV_ACCESS_LOCAL_WRITE, setup().options.registration,
             memory_.dmabuf_of(index)};
  }
  ibv_mr* create() const { return next_.attempt(*setup().pd()); }
  static int destroy(ibv_mr* region) { return ibv_dereg_mr(region); }
  static uint32_t handle_of(const ibv_mr& region) { return region.handle; }

  void finish_creating(const std::vector<ibv_mr*>& regions) const {
    if (!setup().options.registration.prefetch) return;
    for (size_t index = 0; index < regions.size(); ++index) {
      setup().stop.check();
      setup().time("prefetch", [&] { verbs::prefetch(*regions[index], memory_.of(index)); });
    }
  }
  void finish_round(bool keeps_memory) {
    if (!keeps_memory) memory_.release();
  }

 private:
  RegionMemory memory_;
  verbs::Registration next_{{}, 0, {}};
};

/// "Creating" is re-registering a region that was registered off the clock: with remote access
/// added, in another PD, or over other pages.
class Reregistrations : public Factory {
 public:
  using Factory::Factory;

  void prepare(uint64_t regions) {
    memory_.provide(regions);
    if (change_ == Change::translation) other_memory_.provide(regions);
    while (regions_.size() < regions) {
      setup().stop.check();
      regions_.push_back(verbs::register_memory(*setup().pd(), memory_.of(regions_.size()),
                                                IBV_ACCESS_LOCAL_WRITE,
                                                setup().options.registration));
    }
  }

  void set_arguments(size_t index) {
    next_ = {.region = &regions_[index]};
    if (change_ == Change::access) {
      next_.flags = IBV_REREG_MR_CHANGE_ACCESS;
      const unsigned wider = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
      next_.access =
          static_cast<int>(verbs::Registration({}, wider, setup().options.registration).access);
    } else if (change_ == Change::pd) {
      next_.flags = IBV_REREG_MR_CHANGE_PD;
      next_.pd = other_pd_.get();
    } else {
      next_.flags = IBV_REREG_MR_CHANGE_TRANSLATION;
      next_.memory = other_memory_.of(index);
    }
    // A provider that lacks the call fails without setting errno.
    errno = EOPNOTSUPP;
  }

  ibv_mr* create() const {
    const int failed = ibv_rereg_mr(next_.region->get(), next_.flags, next_.pd, next_.memory.data(),
                                    next_.memory.size(), next_.access);
    return failed != 0 ? nullptr : next_.region->release();
  }
  static int destroy(ibv_mr* region) { return ibv_dereg_mr(region); }

  void finish_round(bool keeps_memory) {
    regions_.clear();
    if (keeps_memory) return;
    memory_.release();
    other_memory_.release();
  }

 private:
  struct Arguments {
    verbs::Mr* region = nullptr;
    int flags = 0;
    ibv_pd* pd = nullptr;
    std::span<std::byte> memory;
    int access = 0;
  };

  Change change_ = setup().options.change;
  verbs::Pd other_pd_ = verbs::allocate_pd(*setup().context());
  RegionMemory memory_{setup()};
  RegionMemory other_memory_{setup()};
  std::vector<verbs::Mr> regions_;
  Arguments next_;
};

}  // namespace

const Kind kMemoryRegion{
    .name = "mr",
    .noun = "memory region",
    .create_call = calls::kRegMr,
    .destroy_call = "ibv_dereg_mr",
    .make_pool = make_pool_of<MemoryRegions>,
    .limit = {"max_mr", read_limit<&ibv_device_attr::max_mr>},
    .raw_destroy = {{UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, UVERBS_ATTR_DESTROY_MR_HANDLE}},
    .is_memory = true};

const Kind kReregistration{.name = "rereg",
                           .noun = "re-registered region",
                           .create_call = {"ibv_rereg_mr", CallKind::pins_memory},
                           .destroy_call = "ibv_dereg_mr",
                           .make_pool = make_pool_of<Reregistrations>,
                           .limit = {"max_mr", read_limit<&ibv_device_attr::max_mr>},
                           .is_memory = true,
                           .changes_regions = true};

}  // namespace rdmascope::benchmarks::resource
