#include "traffic/device_limits.h"

#include <fmt/format.h>

#include "base/units.h"
#include "verbs/queue_pair.h"

namespace rdmascope::traffic {
namespace {

uint32_t odp_needs(const Plan& plan, Side side) {
  uint32_t needs = plan.posts(side) && !plan.fetches() ? IBV_ODP_SUPPORT_SEND : 0;
  if (plan.op == Operation::read) return IBV_ODP_SUPPORT_READ;
  if (plan.is_atomic()) return IBV_ODP_SUPPORT_ATOMIC;
  if (plan.op != Operation::send) return needs | IBV_ODP_SUPPORT_WRITE;
  if (plan.is_target(side))
    needs |= plan.asked.srq ? IBV_ODP_SUPPORT_SRQ_RECV : IBV_ODP_SUPPORT_RECV;
  return needs;
}

void require_feature(bool has_it, const verbs::Port& port, std::string_view feature,
                     std::string remedy) {
  if (has_it) return;
  throw unsupported_error(fmt::format("{} has no {}", port.device, feature),
                          "the device or its driver lacks them", std::move(remedy));
}

}  // namespace

Duration patience_for(Session& session, double bytes) {
  using Seconds = std::chrono::duration<double>;
  const double slowest_bytes_per_second = session.endpoint().port.is_software() ? 4e6 : 1e8;
  const Seconds transfer = std::min<Seconds>(Seconds(bytes / slowest_bytes_per_second), 24h);
  return std::max(session.common().timeout, std::chrono::duration_cast<Duration>(transfer));
}

void require_within(std::string_view option, uint64_t asked, std::string_view limit,
                    uint64_t most) {
  if (asked <= most) return;
  throw unsupported_error(
      fmt::format("{} is {}, which is more than the device takes", option, asked),
      fmt::format("its limit is {} ({})", most, limit),
      fmt::format("lower {} to {} or less", option, most));
}

void require_abilities(const Plan& plan, Side side, const verbs::Device& device,
                       const verbs::Port& port, uint32_t mtu_bytes) {
  if (plan.is_datagram() && plan.size > mtu_bytes) {
    throw usage_error(fmt::format("a UD message cannot be above the MTU, which is {} on this path",
                                  format_size(mtu_bytes)),
                      "lower --size, or use another --qp-type");
  }
  const ibv_device_attr& limits = device.limits();
  require_feature(!plan.is_atomic() || limits.atomic_cap != IBV_ATOMIC_NONE, port, "atomics",
                  "choose another --op");
  require_feature(!plan.fetches() || limits.max_qp_rd_atom > 0, port, "READs",
                  "choose another --op");
  require_feature(!plan.asked.srq || limits.max_srq > 0, port, "shared receive queues",
                  "leave --srq out");
  require_feature(plan.is_reliable() || !port.is_iwarp, port, "UC or UD queue pairs",
                  "use --qp-type rc");

  require_feature(plan.is_datagram() || !port.is_efa(), port, "RC or UC queue pairs",
                  "use --qp-type ud");
  const uint32_t sends = plan.posts(side) ? plan.depth : 1;
  const uint32_t receives = plan.receives(side) ? plan.receive_depth : 0;
  require_within("--size", plan.size, "max_msg_sz", port.attributes.max_msg_sz);
  require_within("--qps", plan.qps, "max_qp", static_cast<uint64_t>(limits.max_qp));
  require_within("--depth", sends, "max_qp_wr", static_cast<uint64_t>(limits.max_qp_wr));
  require_within("--receive-depth", receives, "max_qp_wr", static_cast<uint64_t>(limits.max_qp_wr));
  require_within(receives > 0 ? "--depth plus --receive-depth" : "--depth", sends + receives,
                 "max_cqe", static_cast<uint64_t>(limits.max_cqe));
  verbs::require_odp(device.context(), plan.asked.registration, plan.qp_type(),
                     odp_needs(plan, side));
}

uint32_t settle_inline(const Plan& plan, Side side, ibv_pd& pd) {
  if (plan.inline_bytes == 0 || !plan.posts(side)) return 0;
  const verbs::Cq cq = verbs::create_cq(*pd.context, 1);
  const uint32_t limit = verbs::inline_limit(pd, {.type = plan.qp_type(),
                                                  .cq = cq.get(),
                                                  .send_depth = plan.depth,
                                                  .inline_bytes = plan.inline_bytes});
  if (plan.asked.inline_bytes) require_within("--inline", plan.inline_bytes, "bytes inline", limit);
  return limit == plan.inline_bytes ? limit : 0;
}

}  // namespace rdmascope::traffic
