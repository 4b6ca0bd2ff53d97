#include "benchmarks/resource/kinds/region_memory.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// "Creating" is re-registering a region that was registered off the clock: with remote access
/// added, in another PD, or over other pages.
class Reregistrations : public Factory {
 public:
  explicit Reregistrations(const ThreadSetup& setup)
      : Factory(setup),
        change_(setup.options.change),
        other_pd_(verbs::allocate_pd(*setup.context())),
        memory_(setup),
        other_memory_(setup) {}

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

  Change change_;
  verbs::Pd other_pd_;
  RegionMemory memory_;
  RegionMemory other_memory_;
  std::vector<verbs::Mr> regions_;
  Arguments next_;
};

}  // namespace

const Kind kReregistration{.name = "rereg",
                           .noun = "re-registered region",
                           .create_call = {"ibv_rereg_mr", CallKind::pins_memory},
                           .destroy_call = "ibv_dereg_mr",
                           .make_pool = make_pool_of<Reregistrations>,
                           .limit = {"max_mr", read_limit<&ibv_device_attr::max_mr>},
                           .is_memory = true,
                           .changes_regions = true};

}  // namespace rdmascope::benchmarks::resource
