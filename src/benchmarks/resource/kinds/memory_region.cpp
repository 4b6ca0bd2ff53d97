#include "benchmarks/resource/kinds/region_memory.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Regions of --size bytes, with local write access.
class MemoryRegions : public Maker {
 public:
  explicit MemoryRegions(const Station& station) : Maker(station), memory_(station) {}

  void prepare(uint64_t regions) { memory_.provide(regions); }
  void aim(size_t index) {
    next_ = {memory_.of(index), IBV_ACCESS_LOCAL_WRITE, station().options.registration};
  }
  ibv_mr* create() const { return next_.attempt(*station().pd()); }
  static int destroy(ibv_mr* region) { return ibv_dereg_mr(region); }
  static uint32_t handle_of(const ibv_mr& region) { return region.handle; }

  void finish_creating(const std::vector<ibv_mr*>& regions) const {
    if (!station().options.registration.prefetch) return;
    for (size_t index = 0; index < regions.size(); ++index) {
      station().stop.check();
      station().time("prefetch", [&] { verbs::prefetch(*regions[index], memory_.of(index)); });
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
    .create_call = "ibv_reg_mr",
    .destroy_call = "ibv_dereg_mr",
    .make_pool = make_pool_of<MemoryRegions>,
    .limit = {"max_mr", read_limit<&ibv_device_attr::max_mr>},
    .raw_destroy = {{UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, UVERBS_ATTR_DESTROY_MR_HANDLE}},
    .is_memory = true};

}  // namespace rdmascope::benchmarks::resource
