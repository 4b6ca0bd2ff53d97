#include "compat/perftest/test.h"

#include <fmt/format.h>

#include "base/text.h"
#include "host/pci.h"
#include "host/threads.h"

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

void refuse_if(bool is_wrong, std::string message, std::string remedy = "leave one of them out") {
  if (is_wrong) throw usage_error(std::move(message), std::move(remedy));
}

void refuse_other_programs_flags(const Test& test) {
  const auto only = [&](bool applies, std::initializer_list<std::pair<bool, const char*>> flags) {
    for (const auto& [is_given, flag] : flags) {
      refuse_if(is_given && !applies,
                fmt::format("{} does not apply to {}", flag, test.program.name), "leave it out");
    }
  };
  only(!test.is_latency(), {{test.qps > 1, "-q"},
                            {test.is_bidirectional, "-b"},
                            {test.skips_peak, "-N"},
                            {test.post_list > 1, "-l"},
                            {test.receive_post_list > 1U, "--recv_post_list"},
                            {test.is_endless, "--run_infinitely"},
                            {test.rate_limit.has_value(), "--rate_limit"},
                            {test.least_bandwidth.has_value(), "--limit_bw"},
                            {test.least_message_rate.has_value(), "--limit_msgrate"},
                            {test.output == Output::bandwidth, "--output=bandwidth"},
                            {test.output == Output::message_rate, "--output=message_rate"}});
  only(test.is_latency(), {{test.lists_sorted, "-H"},
                           {test.lists_unsorted, "-U"},
                           {test.reports_cycles, "-C"},
                           {test.gap_us > 0, "--latency_gap"},
                           {test.output == Output::latency, "--output=latency"}});
  only(test.fetches(), {{test.outstanding_reads.has_value(), "-o"}});
  only(!test.fetches(), {{test.inline_bytes > 0U, "-I"},
                         {test.rx_depth > 1U, "-r"},
                         {test.connection == Connection::uc, "-c UC"}});
  only(test.is_atomic(), {{test.atomic_type.has_value(), "-A"}});
  only(!test.is_atomic(),
       {{test.all_sizes, "-a"}, {test.size.value_or(8) != 8, "-s other than 8"}});
  only(test.op == Operation::send, {{test.uses_srq, "--use-srq"},
                                    {test.sends_immediates, "--send_with_imm"},
                                    {test.connection == Connection::ud, "-c UD"}});
  only(test.program.op == Operation::write, {{test.with_immediate, "--write_with_imm"}});
  only(test.op != Operation::write || !test.is_latency(), {{test.uses_events, "-e"}});
}

void refuse_bad_memory(const Test& test) {
  refuse_if(test.uses_cuda() && test.rocm_index, "--use_cuda does not go with --use_rocm");
  refuse_if(test.needs_cuda_dmabuf && !test.uses_cuda(), "--use_cuda_dmabuf needs --use_cuda",
            "name a GPU");
  refuse_if(test.uses_data_direct && !test.needs_cuda_dmabuf,
            "--use_data_direct needs --use_cuda_dmabuf", "add it");
  refuse_if(test.maps_over_pcie && !test.uses_data_direct,
            "--use_cuda_pcie_mapping needs --use_data_direct", "add it, or leave that out");
  refuse_if(test.needs_rocm_dmabuf && !test.rocm_index, "--use_rocm_dmabuf needs --use_rocm",
            "name a GPU");
  refuse_if(!test.cuda_address.empty() && !host::parse_pci_address(test.cuda_address),
            fmt::format("--use_cuda_bus_id cannot be '{:.60}'", test.cuda_address),
            "give a PCI address such as 0000:17:00.0");
  if (!test.uses_gpu()) return;
  refuse_if(test.uses_huge_pages || test.uses_odp, "--use_hugepages and --odp are for host memory",
            "leave them out");
  refuse_if(test.inline_bytes > 0U, "the CPU cannot copy from GPU memory to send inline",
            "leave -I out");
  refuse_if(test.is_latency() && test.op == Operation::write,
            "the CPU cannot poll a WRITE's marker in GPU memory",
            "give --write_with_imm at both ends, or use ib_send_lat or ib_read_lat");
}

/// The two halves of the constructor's checks: before the defaults are applied, and after.
void refuse_misplaced_flags(const Test& test) {
  refuse_other_programs_flags(test);
  refuse_bad_memory(test);
  refuse_if(test.all_sizes && (test.seconds || test.is_endless),
            "-a does not go with -D or --run_infinitely");
  refuse_if(test.is_endless && test.is_bidirectional && test.uses_receives(),
            "--run_infinitely does not go with -b for messages that take a receive");
  refuse_if(!test.cores.empty() && test.numa_node, "--pin_cores does not go with --numa_node");
  refuse_if(!test.cores.empty() && !host::parse_cpu_list(test.cores),
            fmt::format("--pin_cores cannot be '{:.60}'", test.cores),
            "give a list such as 0,2,4-7");
  refuse_if(test.path.tos && !test.joins_by_cm, "-T needs -R", "without -R use --tclass");
  refuse_if(test.joins_by_cm && test.connection == Connection::uc, "-c UC does not go with -R");
  refuse_if(test.joins_by_cm && test.is_reversed, "--reversed does not go with -R");
  refuse_if(test.rate_limit == 0.0, "--rate_limit cannot be 0", "give a rate, or leave it out");
  refuse_if(!test.rate_limit && (test.burst || test.rate_limiter),
            "--burst_size and --rate_limit_type need --rate_limit", "give a rate");
  refuse_if(test.path.mtu && !std::has_single_bit(*test.path.mtu),
            fmt::format("-m cannot be {}", test.path.mtu.value_or(0)),
            "give 256, 512, 1024, 2048 or 4096");
  refuse_if(test.connection == Connection::ud && !test.all_sizes && test.size > 4096U,
            "a UD message cannot be above the MTU, which is at most 4096", "lower -s");
}

void refuse_bad_amounts(const Test& test) {
  refuse_if(test.amount.is_timed() && test.amount.window() <= 0s,
            "the two margins (-f) leave nothing of the duration (-D)",
            "make -f less than half of -D");
  refuse_if(test.amount.messages % test.post_list != 0,
            fmt::format("-n {} is no multiple of -l {}", test.amount.messages, test.post_list),
            "change one of them");
  refuse_if(test.post_list > test.send_depth,
            fmt::format("-l {} does not fit a send queue of {}", test.post_list, test.send_depth),
            "raise -t, or lower -l");
  refuse_if(test.post_list > 1 && test.post_list % test.signal_every != 0,
            fmt::format("-l {} is no multiple of -Q {}", test.post_list, test.signal_every),
            "change one of them, or leave -Q out");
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
  settle_labels();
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
  if (uses_data_direct) memory.gpu_registration = memory::GpuRegistration::direct;
  memory.avoids_direct = true;
}

void Test::settle_labels() {
  if (flow_labels.empty()) return;
  for (const std::string& text : split(flow_labels, ',')) {
    const bool is_hexadecimal = text.starts_with("0x");
    const auto label =
        parse_plain<uint32_t>(text.substr(is_hexadecimal ? 2 : 0), is_hexadecimal ? 16 : 10);
    refuse_if(label.value_or(UINT32_MAX) > IB_GRH_FLOWLABEL_MASK,
              fmt::format("--flow_label cannot be '{:.60}'", flow_labels),
              "give numbers of up to 20 bits, such as 1,2,0x3f");
    labels.push_back(label.value_or(0));
  }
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
      .sends_immediates = sends_immediates,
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
  if (uses_old_post_send) options.post = datapath::Post::list;
  if (uses_receives()) options.receive_depth = receive_depth;
  return options;
}

Terms Test::terms() const {
  return {.program = static_cast<uint8_t>(&program - kPrograms.data()),
          .connection = static_cast<uint8_t>(connection),
          .is_client = side == Side::client,
          .with_immediate = with_immediate || sends_immediates,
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
