#include <fcntl.h>

#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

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

const Kind kXrcDomain{.name = "xrcd",
                      .noun = "XRC domain",
                      .create_call = "ibv_open_xrcd",
                      .destroy_call = "ibv_close_xrcd",
                      .make_pool = make_pool_of<XrcDomains>,
                      .raw_destroy = {{UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY,
                                       UVERBS_ATTR_DESTROY_XRCD_HANDLE}},
                      .hides_handles = true};

}  // namespace rdmascope::benchmarks::resource
