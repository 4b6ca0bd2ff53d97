#include <fcntl.h>

#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// For a kind that needs nothing made beforehand, and keeps no arguments between its calls.
template <auto kCreate, auto kDestroy>
struct Plain : Factory {
  using Factory::Factory;

  auto* create() const { return kCreate(setup()); }
  static int destroy(auto* object) { return kDestroy(object); }
  static auto handle_of(const auto& object) -> decltype(object.handle) { return object.handle; }
};

ibv_context* open_context(const ThreadSetup& setup) {
  return ibv_open_device(&setup.opened->device.get());
}
ibv_pd* allocate_domain(const ThreadSetup& setup) { return ibv_alloc_pd(setup.context()); }
/// It is never bound.
ibv_mw* allocate_window(const ThreadSetup& setup) {
  return ibv_alloc_mw(setup.pd(), IBV_MW_TYPE_2);
}
ibv_comp_channel* create_channel(const ThreadSetup& setup) {
  return ibv_create_comp_channel(setup.context());
}

// Nothing on the clock: what is left is the cost of measuring.
const ThreadSetup* create_nothing(const ThreadSetup& setup) { return &setup; }
int destroy_nothing(const ThreadSetup* /*nothing*/) { return 0; }

/// Domains of this process alone, tied to no file.
class XrcDomains : public Factory {
 public:
  using Factory::Factory;

  ibv_xrcd* create() { return ibv_open_xrcd(setup().context(), &attributes_); }
  static int destroy(ibv_xrcd* domain) { return ibv_close_xrcd(domain); }

  // The library hides a domain's handle, so this gives any of the context's, which are all this
  // thread's.
  uint32_t handle_of(const ibv_xrcd& /*domain*/) {
    if (handles_.empty()) {
      handles_ = setup().opened->list_handles(UVERBS_OBJECT_XRCD);
      std::ranges::reverse(handles_);
    }
    if (handles_.empty()) throw call_error("the kernel lists no XRC domain", "ioctl", ENODATA);
    const uint32_t handle = handles_.back();
    handles_.pop_back();
    return handle;
  }

 private:
  ibv_xrcd_init_attr attributes_{
      .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1, .oflags = O_CREAT};
  std::vector<uint32_t> handles_;
};

}  // namespace

const Kind kDeviceContext{.name = "uctx",
                          .noun = "device context",
                          .create_call = calls::kOpenDevice,
                          .destroy_call = "ibv_close_device",
                          .make_pool = make_pool_of<Plain<open_context, ibv_close_device>>,
                          .descriptors = 2};

const Kind kProtectionDomain{
    .name = "pd",
    .noun = "protection domain",
    .create_call = "ibv_alloc_pd",
    .destroy_call = "ibv_dealloc_pd",
    .make_pool = make_pool_of<Plain<allocate_domain, ibv_dealloc_pd>>,
    .limit = {"max_pd", read_limit<&ibv_device_attr::max_pd>},
    .raw_destroy = {{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, UVERBS_ATTR_DESTROY_PD_HANDLE}}};

const Kind kMemoryWindow{
    .name = "mw",
    .noun = "memory window",
    .create_call = "ibv_alloc_mw",
    .destroy_call = "ibv_dealloc_mw",
    .make_pool = make_pool_of<Plain<allocate_window, ibv_dealloc_mw>>,
    .limit = {"max_mw", read_limit<&ibv_device_attr::max_mw>},
    .raw_destroy = {{UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, UVERBS_ATTR_DESTROY_MW_HANDLE}}};

const Kind kCompletionChannel{
    .name = "channel",
    .noun = "completion channel",
    .create_call = "ibv_create_comp_channel",
    .destroy_call = "ibv_destroy_comp_channel",
    .make_pool = make_pool_of<Plain<create_channel, ibv_destroy_comp_channel>>,
    .descriptors = 1};

const Kind kNoop{.name = "noop",
                 .noun = "empty operation",
                 .create_call = "nothing",
                 .destroy_call = "nothing",
                 .make_pool = make_pool_of<Plain<create_nothing, destroy_nothing>>,
                 .needs_device = false};

const Kind kXrcDomain{.name = "xrcd",
                      .noun = "XRC domain",
                      .create_call = "ibv_open_xrcd",
                      .destroy_call = "ibv_close_xrcd",
                      .make_pool = make_pool_of<XrcDomains>,
                      .raw_destroy = {{UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY,
                                       UVERBS_ATTR_DESTROY_XRCD_HANDLE}},
                      .hides_handles = true};

}  // namespace rdmascope::benchmarks::resource
