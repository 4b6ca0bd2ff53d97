#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Handles for the port's own address, which needs no neighbour to answer.
class AddressHandles : public Factory {
 public:
  explicit AddressHandles(const ThreadSetup& setup) : Factory(setup) {
    const verbs::Port& port = setup.port();
    if (port.is_iwarp)
      throw call_error("could not create an address handle", "ibv_create_ah", EOPNOTSUPP);
    const verbs::Gid& gid = setup.opened->endpoint.gid;
    address_ = {
        .grh = {.dgid = gid.value, .sgid_index = static_cast<uint8_t>(gid.index), .hop_limit = 255},
        .dlid = port.attributes.lid,
        .is_global = static_cast<uint8_t>(port.needs_gid()),
        .port_num = port.number};
  }

  ibv_ah* create() { return ibv_create_ah(setup().pd(), &address_); }
  static int destroy(ibv_ah* ah) { return ibv_destroy_ah(ah); }

  // mlx4 and mlx5 build most handles in the library alone.
  uint32_t handle_of(const ibv_ah& ah) {
    kernel_has_them_ = kernel_has_them_ || !setup().opened->list_handles(UVERBS_OBJECT_AH).empty();
    if (kernel_has_them_) return ah.handle;
    throw unsupported_error("no ioctl destroys an address handle on " + setup().port().device,
                            "its driver keeps them out of the kernel", "leave --destroy out");
  }

 private:
  ibv_ah_attr address_{};
  bool kernel_has_them_ = false;
};

}  // namespace

const Kind kAddressHandle{
    .name = "ah",
    .noun = "address handle",
    .create_call = "ibv_create_ah",
    .destroy_call = "ibv_destroy_ah",
    .make_pool = make_pool_of<AddressHandles>,
    .limit = {"max_ah", read_limit<&ibv_device_attr::max_ah>},
    .raw_destroy = {{UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY, UVERBS_ATTR_DESTROY_AH_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
