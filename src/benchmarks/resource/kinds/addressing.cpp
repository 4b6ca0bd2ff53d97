#include <cstring>

#include "benchmarks/resource/pool.h"
#include "cm/events.h"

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

/// Ids on one event channel, bound to nothing.
class CmIds : public Factory {
 public:
  using Factory::Factory;

  rdma_cm_id* create() const {
    rdma_cm_id* id = nullptr;
    return rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP) == 0 ? id : nullptr;
  }
  static int destroy(rdma_cm_id* id) { return rdma_destroy_id(id); }

 private:
  cm::EventChannel channel_ = cm::create_event_channel();
};

verbs::Qp create_raw_packet_qp(const ThreadSetup& setup, ibv_cq* cq) {
  if (setup.port().attributes.link_layer != IBV_LINK_LAYER_ETHERNET) {
    throw unsupported_error("could not create a raw-packet QP for flow rules",
                            setup.port().name() + " is not an Ethernet port",
                            "name an Ethernet port with --device");
  }
  ibv_qp_init_attr shape{
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RAW_PACKET};
  ibv_qp* created = ibv_create_qp(setup.pd(), &shape);
  if (created == nullptr && errno == EPERM) {
    Fault fault = call_fault("could not create a raw-packet QP", calls::kCreateQp, EPERM);
    fault.kind = FaultKind::unsupported;
    fault.cause = "flow rules need CAP_NET_RAW";
    fault.remedy = "run as root, or give the container NET_RAW";
    throw Error(fault);
  }
  auto qp = verbs::own<verbs::Qp>(created, "create a raw-packet QP", calls::kCreateQp);
  ibv_qp_attr binding{.qp_state = IBV_QPS_INIT, .port_num = setup.port().number};
  verbs::require(ibv_modify_qp(qp.get(), &binding, IBV_QP_STATE | IBV_QP_PORT),
                 "bind a raw-packet QP to the port", "ibv_modify_qp");
  return qp;
}

/// Rules that steer to one raw-packet QP. Each matches a made-up, locally administered MAC address
/// of its own, so that none takes real traffic and the driver cannot merge them.
class FlowRules : public Factory {
 public:
  explicit FlowRules(const ThreadSetup& setup)
      : Factory(setup),
        cq_(verbs::create_cq(*setup.context(), 2)),
        qp_(create_raw_packet_qp(setup, cq_.get())) {
    rule_.attributes = {.type = IBV_FLOW_ATTR_NORMAL,
                        .size = sizeof rule_,
                        .num_of_specs = 1,
                        .port = setup.port().number};
    rule_.ethernet = {.type = IBV_FLOW_SPEC_ETH, .size = sizeof rule_.ethernet};
    std::ranges::fill(rule_.ethernet.mask.dst_mac, 0xff);
  }

  void set_arguments(size_t index) {
    const auto serial =
        static_cast<uint32_t>(index * setup().options.common.threads + setup().thread);
    auto& address = rule_.ethernet.val.dst_mac;
    address[0] = 0x02;
    address[1] = 0x5c;
    std::memcpy(&address[2], &serial, sizeof serial);
  }
  ibv_flow* create() { return ibv_create_flow(qp_.get(), &rule_.attributes); }
  static int destroy(ibv_flow* flow) { return ibv_destroy_flow(flow); }
  static uint32_t handle_of(const ibv_flow& flow) { return flow.handle; }

 private:
  struct Rule {
    ibv_flow_attr attributes;
    ibv_flow_spec_eth ethernet;
  };
  static_assert(sizeof(Rule) == sizeof(ibv_flow_attr) + sizeof(ibv_flow_spec_eth));

  verbs::Cq cq_;
  verbs::Qp qp_;
  Rule rule_{};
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

const Kind kCmId{.name = "cmid",
                 .noun = "connection id",
                 .create_call = "rdma_create_id",
                 .destroy_call = "rdma_destroy_id",
                 .make_pool = make_pool_of<CmIds>};

const Kind kFlowRule{.name = "flow",
                     .noun = "flow rule",
                     .create_call = "ibv_create_flow",
                     .destroy_call = "ibv_destroy_flow",
                     .make_pool = make_pool_of<FlowRules>,
                     .raw_destroy = {{UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY,
                                      UVERBS_ATTR_DESTROY_FLOW_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
