#include <cstring>

#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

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

const Kind kFlowRule{.name = "flow",
                     .noun = "flow rule",
                     .create_call = "ibv_create_flow",
                     .destroy_call = "ibv_destroy_flow",
                     .make_pool = make_pool_of<FlowRules>,
                     .raw_destroy = {{UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY,
                                      UVERBS_ATTR_DESTROY_FLOW_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
