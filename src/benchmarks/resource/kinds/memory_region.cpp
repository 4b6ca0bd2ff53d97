#include "benchmarks/resource/kinds/region_memory.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Regions of --size bytes, with local write access.
class MemoryRegions : public Factory {
 public:
  explicit MemoryRegions(const ThreadSetup& setup) : Factory(setup), memory_(setup) {}

  void prepare(uint64_t regions) { memory_.provide(regions); }
  void set_arguments(size_t index) {
    next_ = {memory_.of(index), IBV_ACCESS_LOCAL_WRITE, setup().options.registration};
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

}  // namespace rdmascope::benchmarks::resource
