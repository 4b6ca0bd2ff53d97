#include "datapath/device_limits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/units.h"
#include "verbs/newer_calls.h"
#include "verbs/queue_pair.h"

namespace rdmascope::datapath {
namespace {

uint32_t odp_needs(const Workload& work, Side side) {
  uint32_t needs = work.posts(side) && !work.fetches() ? IBV_ODP_SUPPORT_SEND : 0;
  if (work.has(Operation::read)) needs |= IBV_ODP_SUPPORT_READ;
  if (work.has_any(kAtomics)) needs |= IBV_ODP_SUPPORT_ATOMIC;
  if (work.has_any(set_of(Operation::write, Operation::write_imm))) needs |= IBV_ODP_SUPPORT_WRITE;
  if (work.has(Operation::send) && work.is_target(side))
    needs |= work.asked.srq ? IBV_ODP_SUPPORT_SRQ_RECV : IBV_ODP_SUPPORT_RECV;
  return needs;
}

void require_feature(bool has_it, const verbs::Port& port, std::string_view feature,
                     std::string remedy) {
  if (has_it) return;
  throw unsupported_error(fmt::format("{} has no {}", port.device, feature),
                          "the device or its driver lacks them", std::move(remedy));
}

void require_transport(const Transport& wanted, const verbs::Port& port) {
  std::vector<std::string> usable = split(port.provider().transports, ' ');
  if (port.is_iwarp) usable.resize(1);
  std::vector<std::string_view> lacking;
  for (const Transport& one : kTransports) {
    if (std::ranges::count(usable, one.name) == 0) lacking.push_back(one.label);
  }
  require_feature(std::ranges::count(usable, wanted.name) > 0, port,
                  fmt::format("{} queue pairs", fmt::join(lacking, " or ")),
                  fmt::format("use --qp-type {}", fmt::join(usable, " or ")));
}

void require_efa_operation(const Workload& work, const verbs::Device& device,
                           const verbs::Port& port) {
  if (work.asked.join == Join::cm) {
    throw unsupported_error(port.device + " cannot connect through rdma_cm",
                            "EFA has no connection manager", "leave --join out");
  }
  if (work.op == Operation::send) return;
  const verbs::EfaAbilities efa = verbs::query_efa(device.context());
  require_feature(work.fetches() ? efa.reads : efa.writes, port,
                  work.fetches() ? "READs" : "WRITEs",
                  "use --op send; WRITEs need rdma-core 46 and a kernel after 6.1");
  require_within("--size", work.largest_size(), "max_rdma_size", efa.largest_read_or_write);
}

void require_odp_operations(const Workload& work, Side side, const verbs::Device& device) {
  if (work.asked.registration.odp == verbs::Odp::off) return;
  const ibv_odp_caps caps = verbs::require_odp(device.context(), work.asked.registration);
  if ((odp_needs(work, side) & ~work.transport.odp_operations(caps)) == 0) return;
  throw unsupported_error(device.name() + " has no on-demand paging (ODP) for this operation",
                          "a device offers it by transport and by operation",
                          "leave --odp out; ibv_devinfo -v lists what it offers");
}

void require_shape(const Workload& work, Side side, const ibv_device_attr& limits,
                   const verbs::Port& port) {
  require_feature(!work.flow_label_of(0) || !(port.is_iwarp || port.is_efa()), port, "flow labels",
                  "leave --flow-label and --flow-label-step out");
  if (work.regions > 0) {
    require_within("--regions", work.regions, "max_mr, shared by this end's buffers",
                   static_cast<uint64_t>(limits.max_mr) / work.buffers(side));
  }
  if (const auto reads = work.asked.reads_in_flight) {
    require_within(
        "--reads-in-flight", *reads, "max_qp_rd_atom and max_qp_init_rd_atom",
        static_cast<uint64_t>(std::min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom)));
  }
  if (work.ranges == 1 || !work.posts(side)) return;
  require_within("--sge", work.ranges, "max_sge", static_cast<uint64_t>(limits.max_sge));
  if (work.has(Operation::read) && limits.max_sge_rd > 0)
    require_within("--sge", work.ranges, "max_sge_rd", static_cast<uint64_t>(limits.max_sge_rd));
}

}  // namespace

Duration slow_transfer_time(bool is_software_device, double bytes) {
  using Seconds = std::chrono::duration<double>;
  const double slowest_bytes_per_second = is_software_device ? 4e6 : 1e8;
  const Seconds transfer = std::min<Seconds>(Seconds(bytes / slowest_bytes_per_second), 24h);
  return std::chrono::duration_cast<Duration>(transfer);
}

Duration silence_limit(Duration timeout, bool is_software_device, double bytes) {
  return std::max(timeout, slow_transfer_time(is_software_device, bytes));
}

void require_within(std::string_view option, uint64_t asked, std::string_view limit,
                    uint64_t most) {
  if (asked <= most) return;
  throw unsupported_error(
      fmt::format("{} is {}, which is more than the device takes", option, asked),
      fmt::format("its limit is {} ({})", most, limit),
      fmt::format("lower {} to {} or less", option, most));
}

void require_abilities(const Workload& work, Side side, const verbs::Device& device,
                       const verbs::Port& port, uint32_t mtu_bytes) {
  if (work.transport.is_one_packet && work.largest_size() > mtu_bytes) {
    throw usage_error(fmt::format("a {} message cannot be above the MTU, which is {} on this path",
                                  work.transport.label, format_size(mtu_bytes)),
                      "lower --size, or use another --qp-type");
  }
  const ibv_device_attr& limits = device.limits();
  require_feature(!work.has_any(kAtomics) || limits.atomic_cap != IBV_ATOMIC_NONE, port, "atomics",
                  "choose another --op");
  require_feature(!work.has_any(kFetches) || limits.max_qp_rd_atom > 0 || port.is_efa(), port,
                  "READs", "choose another --op");
  require_feature(!work.asked.srq || limits.max_srq > 0, port, "shared receive queues",
                  "leave --srq out");
  require_transport(work.transport, port);
  if (port.is_efa()) require_efa_operation(work, device, port);
  require_feature(port.provider().has_immediates || !work.has_immediate(), port, "immediates",
                  "use --op write or send");
  const uint32_t sends = work.send_slots(side);
  const uint32_t receives = work.receives(side) ? work.receive_depth : 0;
  if (!port.is_efa() || work.op == Operation::send) {
    require_within("--size", work.largest_size(), "max_msg_sz", port.attributes.max_msg_sz);
  }
  require_within("--qps", work.qps, "max_qp", static_cast<uint64_t>(limits.max_qp));
  const uint32_t spare = work.has_flow_control && work.posts(side) ? 1 : 0;
  require_within("--depth", sends - spare, "max_qp_wr",
                 static_cast<uint64_t>(limits.max_qp_wr) - spare);
  require_within("--receive-depth", receives, "max_qp_wr", static_cast<uint64_t>(limits.max_qp_wr));
  require_within(receives > 0 ? "--depth plus --receive-depth" : "--depth", sends + receives,
                 "max_cqe", static_cast<uint64_t>(limits.max_cqe));
  require_odp_operations(work, side, device);
  require_shape(work, side, limits, port);
}

void require_even_ranges(const Workload& work, Side side, const verbs::Port& port,
                         uint32_t inline_bytes) {
  if (!work.is_built || !port.provider().builds_only_even_ranges) return;
  for (uint64_t number = 0; number < (work.mix ? work.mix->period() : 1); ++number) {
    const uint32_t size = work.message(side, number).size;
    if (size <= std::max(work.ranges, work.message(side, number).fetches() ? 0 : inline_bytes) ||
        size % work.ranges == 0 || work.message(side, number).is_atomic())
      continue;
    throw unsupported_error(
        fmt::format("{} cannot post {} B in {} ranges with --post builder", port.device, size,
                    work.ranges),
        "Soft-RoCE's provider sends the wrong length unless the ranges are equally long",
        "use --post list, or a size that is a multiple of --sge");
  }
}

void settle_post(Workload& work, Side side, ibv_pd& pd, const verbs::Port& port) {
  const Post best = port.provider().prefers_builder ? Post::builder : Post::list;
  if (work.transport.needs_builder || !work.posts(side) ||
      work.asked.post.value_or(best) == Post::list)
    return;
  work.is_built = true;
  const verbs::Cq cq = verbs::create_cq(*pd.context, 1);
  verbs::QpShape shape{
      .type = work.transport.qp_type, .cq = cq.get(), .operations = work.built_operations()};
  // A provider may take the flags and still give no builder.
  const verbs::Qp trial(verbs::try_create_qp(pd, shape));
  if (trial && verbs::newer::kQpToQpEx && verbs::newer::kQpToQpEx(trial.get()) != nullptr) return;
  shape.operations = 0;
  verbs::create_qp(pd, shape);  // It throws if the fault is not the builder's.
  require_feature(!work.asked.post, port, "ibv_wr_* calls for this operation", "use --post list");
  work.is_built = false;
}

uint32_t settle_inline(const Workload& work, Side side, ibv_pd& pd) {
  if (work.inline_bytes == 0 || !work.posts(side)) return 0;
  // EFA takes only a SEND inline.
  if (work.transport.needs_builder && work.op != Operation::send) {
    require_within("--inline", work.asked.inline_bytes.value_or(0), "bytes inline in a WRITE", 0);
    return 0;
  }
  const verbs::Cq cq = verbs::create_cq(*pd.context, 1);
  const uint32_t limit = verbs::inline_limit(pd, {.type = work.transport.qp_type,
                                                  .cq = cq.get(),
                                                  .send_depth = work.depth,
                                                  .inline_bytes = work.inline_bytes,
                                                  .send_ranges = work.ranges,
                                                  .operations = work.built_operations()});
  if (work.asked.inline_bytes) require_within("--inline", work.inline_bytes, "bytes inline", limit);
  return limit == work.inline_bytes ? limit : 0;
}

}  // namespace rdmascope::datapath
