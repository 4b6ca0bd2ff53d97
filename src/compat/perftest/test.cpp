#include "compat/perftest/test.h"

#include <fmt/format.h>

namespace rdmascope::compat::perftest {
namespace {

constexpr uint32_t kLargestOfAll = 8 * kMiB;
constexpr uint32_t kLargestModerated = 8192;
constexpr uint64_t kMostWithPeak = 20'000;

Operation operation_of(const Program& program, const Flags& flags) {
  if (program.op == Operation::write && flags.with_immediate) return Operation::write_imm;
  const bool swaps =
      program.op == Operation::fetch_add && flags.atomic_type == AtomicType::compare_and_swap;
  return swaps ? Operation::cmp_swap : program.op;
}

}  // namespace

Test::Test(const Program& its_program, const Flags& flags)
    : Flags(flags),
      program(its_program),
      op(operation_of(program, flags)),
      side(server.empty() == is_reversed ? Side::client : Side::server) {
  refuse_misplaced_flags(*this);
  // A marker proves nothing of the bytes before it if the device may reorder them.
  if (is_latency() && program.op == Operation::write) is_strictly_ordered = true;
  settle_amount();
  settle_queues();
  settle_path();
  settle_memory();
  refuse_bad_amounts(*this);
}

void Test::settle_amount() {
  if (is_endless) {
    amount.duration = std::chrono::seconds(seconds.value_or(5));
  } else if (seconds) {
    amount.duration = std::chrono::seconds(*seconds);
    amount.margin = std::chrono::seconds(margin_seconds.value_or(*seconds / 4));
  } else {
    amount.messages =
        iterations.value_or(program.op == Operation::write && !is_latency() ? 5000 : 1000);
  }
  finds_peak = !is_latency() && !skips_peak && !amount.is_timed() &&
               amount.messages <= kMostWithPeak && (sends_bandwidth() || is_passive());
  if (reports_cpu && !seconds) warnings.emplace_back("--cpu_util is ignored without -D");
  if (is_endless && is_bidirectional) {
    warnings.emplace_back(
        "with -b and --run_infinitely a row is twice this end's own rate, as in perftest; for the "
        "sum of both directions use -D");
  }
}

void Test::settle_queues() {
  const auto most = static_cast<uint32_t>(
      amount.is_timed() ? UINT32_MAX : std::min<uint64_t>(amount.messages, UINT32_MAX));
  send_depth = std::min(tx_depth.value_or(is_latency() ? 1 : 128), most);
  // Nothing holds an unreliable sender back, so it finds as many receives as can be had.
  const bool needs_all = connection != Connection::rc && !amount.is_timed();
  receive_depth = std::min(rx_depth.value_or(needs_all ? 16'000 : 512), most);
  if (!all_sizes && !is_endless) receive_depth += receive_depth % 2;

  const bool is_large =
      sizes().front() > kLargestModerated && connection != Connection::ud && !uses_events;
  const uint32_t usual = post_list > 1 ? post_list : is_large ? 1 : 100;
  signal_every = std::min(cq_moderation.value_or(usual), send_depth);
  if (is_latency() && op != Operation::send) signal_every = 1;
}

// rdma_cm takes these from the route. Applying them at one end would break a run with perftest.
void Test::settle_path() {
  if (!joins_by_cm) {
    path.tos = traffic_class;
    return;
  }
  const auto ignore = [&](auto& option, const char* flag) {
    if (std::exchange(option, std::nullopt).value_or(0) == 0) return;
    warnings.push_back(fmt::format("{} is ignored with -R, as in perftest: rdma_cm chooses", flag));
  };
  ignore(traffic_class, "--tclass");
  ignore(path.sl, "-S");
  ignore(path.pkey_index, "--pkey_index");
  ignore(path.mtu, "-m");
}

void Test::settle_memory() {
  if (uses_huge_pages) memory.huge_pages = memory::HugePages::two_mib;
  if (cuda_index) memory.place = fmt::format("cuda:{}", *cuda_index);
  if (!cuda_address.empty()) memory.place = "cuda:" + cuda_address;
  if (rocm_index) memory.place = fmt::format("rocm:{}", *rocm_index);
  if (needs_cuda_dmabuf || needs_rocm_dmabuf)
    memory.gpu_registration = memory::GpuRegistration::dmabuf;
}

std::vector<uint32_t> Test::sizes(uint32_t mtu_bytes) const {
  const uint32_t largest = connection == Connection::ud ? mtu_bytes : kLargestOfAll;
  const uint32_t usual = is_atomic() ? 8 : is_latency() ? 2 : 65'536;
  if (!all_sizes) return {size.value_or(std::min(usual, largest))};
  std::vector<uint32_t> all;
  for (uint32_t bytes = 2; bytes <= largest; bytes *= 2) all.push_back(bytes);
  return all;
}

double Test::messages_per_second(uint32_t message_bytes) const {
  const double rate = rate_limit.value_or(0);
  if (rate_unit == RateUnit::messages) return rate;
  return rate * (rate_unit == RateUnit::gigabits ? 1e9 / 8 : double{kMiB}) / message_bytes;
}

datapath::WorkloadOptions Test::workload(uint32_t mtu_bytes) const {
  datapath::WorkloadOptions options{
      .op = op,
      .size = sizes(mtu_bytes).back(),
      .warmup = 0,
      .bidirectional = is_bidirectional,
      .is_plain = true,
      .qp_type = static_cast<datapath::TransportIndex>(connection),
      .qps = qps,
      .join = joins_by_cm ? datapath::Join::cm : datapath::Join::manual,
      .wait = uses_events ? datapath::Wait::event : datapath::Wait::poll,
      .depth = send_depth,
      .batch = post_list,
      .signal_every = signal_every,
      .inline_bytes = inline_bytes.value_or(0),
      .srq = uses_srq,
      .memory = memory,
      .registration = {.odp = uses_odp ? verbs::Odp::explicit_range : verbs::Odp::off,
                       .relaxed_ordering = !is_strictly_ordered && verbs::can_relax_ordering()},
      .no_relaxed_ordering = is_strictly_ordered};
  if (amount.is_timed()) {
    options.duration = amount.window();
  } else {
    options.iterations = amount.messages * qps;
  }
  if (uses_receives()) options.receive_depth = receive_depth;
  return options;
}

Terms Test::terms() const {
  return {.program = static_cast<uint8_t>(&program - kPrograms.data()),
          .connection = static_cast<uint8_t>(connection),
          .is_client = side == Side::client,
          .with_immediate = with_immediate,
          .is_bidirectional = is_bidirectional,
          .all_sizes = all_sizes,
          .is_endless = is_endless,
          .joins_by_cm = joins_by_cm,
          .qps = qps,
          .size = sizes().back(),
          .seconds = static_cast<uint32_t>(amount.duration / 1s),
          .iterations = amount.messages};
}

}  // namespace rdmascope::compat::perftest
