#include <fmt/format.h>

#include "compat/perftest/test.h"
#include "host/pcie.h"

namespace rdmascope::compat::perftest {
namespace {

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
  only(test.op == Operation::send,
       {{test.uses_srq, "--use-srq"}, {test.connection == Connection::ud, "-c UD"}});
  only(test.program.op == Operation::write, {{test.with_immediate, "--write_with_imm"}});
  only(test.op != Operation::write || !test.is_latency(), {{test.uses_events, "-e"}});
}

void refuse_bad_memory(const Test& test) {
  refuse_if(test.uses_cuda() && test.rocm_index, "--use_cuda does not go with --use_rocm");
  refuse_if(test.needs_cuda_dmabuf && !test.uses_cuda(), "--use_cuda_dmabuf needs --use_cuda",
            "name a GPU");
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

}  // namespace

void refuse_misplaced_flags(const Test& test) {
  refuse_other_programs_flags(test);
  refuse_bad_memory(test);
  refuse_if(test.all_sizes && (test.seconds || test.is_endless),
            "-a does not go with -D or --run_infinitely");
  refuse_if(test.is_endless && test.is_bidirectional && test.uses_receives(),
            "--run_infinitely does not go with -b for messages that take a receive");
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

}  // namespace rdmascope::compat::perftest
