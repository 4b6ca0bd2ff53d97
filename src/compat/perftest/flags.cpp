#include "compat/perftest/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>

#include "base/text.h"
#include "base/units.h"

// perftest's command line, through the C library's getopt_long.

namespace rdmascope::compat::perftest {
namespace {

/// Flags as "name", with "=" after one that takes a value, and its letter after a comma.
struct RefusedFlags {
  std::string_view flags;
  std::string_view cause;
  std::string_view remedy = "leave it out, or run perftest itself";
};

constexpr auto kRefused = std::to_array<RefusedFlags>({
    {"mcg,g MGID=,M connectionless", "there is no multicast"},
    {"dualport,O report-per-port", "one run uses one port",
     "start one for each port, or use: rdmascope bandwidth --device all"},
    {"source_mac=,B dest_mac=,E dest_ip=,J dest_port=,K source_port=,k ethertype=,Y server,Z "
     "client,P mac_fwd,v use_rss,G hop_limit=,L remote_mac= local_mac= remote_ip= local_ip= "
     "remote_port= local_port= tcp raw_ipv6 promiscuous sniffer raw_mcast flows= flows_burst= "
     "reply_every= vlan_en vlan_pcp= typical_pkt_size=",
     "it belongs to the raw Ethernet programs"},
    {"aes_xts encrypt_on_tx sig_before aes_block_size= kek_path= credentials_path= "
     "data_enc_keys_number= data_enc_key_app_path= sig_offload",
     "there is no encryption or signature offload"},
    {"log_dci_streams= log_active_dci_streams= unsolicited_write use_ooo no_ddp congest_type= "
     "no_enhanced_reorder use-null-mr tph_mem= ph= cpu_id=",
     "it needs a vendor's own verbs"},
    {"cuda_mem_type= gpu_touch= use_neuron= "
     "use_neuron_dmabuf use_hl= use_mlu= use_mlu_dmabuf use_opencl= use_musa= use_ib_dm_dmabuf "
     "mmap= mmap-offset= payload_file_path=",
     "that kind of memory is not supported"},
    {"data_validation", "perftest's protocol for it is not implemented",
     "use: rdmascope bandwidth --verify"},
    {"dont_xchg_versions", "the version tells which protocol to speak",
     "leave it out at both ends"},
    {"vector=,X dlid=", "this stand-in does not have it"},
});

/// The other names of a flag, in some release.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"report-histogrm", "report-histogram"}, {"source_ip", "bind_source_ip"}});

struct KnownFlag {
  std::string name;
  bool takes_value;
  char letter;
  const RefusedFlags* refusal = nullptr;
};

std::vector<KnownFlag> known_flags(const Command& command) {
  std::vector<KnownFlag> known{{"help", false, 'h'}};
  for (const options::Option& option : command.options)
    known.push_back({option.name, option.type != options::Type::flag, option.short_name});
  for (const RefusedFlags& refused : kRefused) {
    for (const std::string& flag : split(refused.flags, ' ')) {
      known.push_back({flag.substr(0, flag.find_first_of("=,")),
                       flag.find('=') != std::string::npos,
                       flag.find(',') != std::string::npos ? flag.back() : '\0', &refused});
    }
  }
  return known;
}

/// getopt_long's two tables. A flag's code is its letter, or else its index above any letter.
class Syntax {
 public:
  explicit Syntax(const Command& command) : known_(known_flags(command)) {
    for (const KnownFlag& flag : known_) {
      add_name(flag.name.c_str(), flag);
      if (flag.letter != 0)
        letters_ += fmt::format("{}{}", flag.letter, flag.takes_value ? ":" : "");
    }
    for (const auto& [alias, name] : kAliases)
      add_name(alias.data(), *std::ranges::find(known_, name, &KnownFlag::name));
    names_.emplace_back();
  }

  int next(std::vector<char*>& words) const {
    return getopt_long(static_cast<int>(words.size() - 1), words.data(), letters_.c_str(),
                       names_.data(), nullptr);
  }
  /// Null if there is none.
  const KnownFlag* find(int code) const {
    const auto found =
        std::ranges::find(known_, code, [&](const KnownFlag& flag) { return code_of(flag); });
    return found == known_.end() ? nullptr : &*found;
  }
  std::vector<std::string> starting_with(std::string_view prefix) const {
    std::vector<std::string> names;
    for (const KnownFlag& flag : known_) {
      if (flag.name.starts_with(prefix)) names.push_back("--" + flag.name);
    }
    return names;
  }

 private:
  int code_of(const KnownFlag& flag) const {
    return flag.letter != 0 ? flag.letter : 256 + static_cast<int>(&flag - known_.data());
  }
  void add_name(const char* name, const KnownFlag& flag) {
    names_.push_back(
        {name, flag.takes_value ? required_argument : no_argument, nullptr, code_of(flag)});
  }

  std::vector<KnownFlag> known_;
  std::vector<option> names_;
  // Operands come in their turn, whatever POSIXLY_CORRECT says, and a missing value gives ':'.
  std::string letters_ = "-:";
};

std::string title_of(const KnownFlag& flag) {
  return "--" + flag.name + (flag.letter == 0 ? "" : fmt::format(" (-{})", flag.letter));
}

Error unreadable(const Command& command, const Syntax& syntax, int code, const std::string& word) {
  const std::string help = "see " + command.name + " --help";
  if (const KnownFlag* flag = syntax.find(optopt))
    return usage_error(title_of(*flag) + (code == ':' ? " needs a value" : " takes no value"),
                       help);
  if (optopt != 0) {
    return usage_error(
        printable(fmt::format("{} has no option -{:c}", command.name, optopt & 0xff)), help);
  }
  const std::string typed = word.substr(0, word.find('='));
  if (const auto meant = syntax.starting_with(typed.substr(2)); meant.size() > 1) {
    return usage_error(typed + " is ambiguous", fmt::format("write {}", fmt::join(meant, " or ")));
  }
  const auto meant = nearest(typed.substr(2), options::names_in(command.options));
  return usage_error(fmt::format("{} has no option {:.60}", command.name, typed),
                     meant ? "did you mean --" + *meant + "?" : help);
}

}  // namespace

void Flags::describe(options::Table& table) {
  describe_ends(table);
  describe_amount(table);
  describe_queues(table);
  describe_memory(table);
  describe_output(table);
  describe_timeout_and_json(table);
}

void Flags::describe_ends(options::Table& table) {
  table.text("ib-dev", "NAME", device, "the RDMA device; by default the first that is active")
      .names_device()
      .letter('d');
  table.count("ib-port", device_port, "the port of that device").at_least(1).letter('i');
  table.count("gid-index", gid_index, "the GID; on Ethernet by default RoCE v2 over IPv4")
      .letter('x');
  table.flag("ipv6", prefers_ipv6_gid, "prefer an IPv6 GID");
  table.choice("force-link", link, {"IB", "Ethernet"}, "fail unless the port is of this kind");
  table.count("port", port, "the port on which the two ends meet").at_least(1).letter('p');
  table.flag("ipv6-addr", prefers_ipv6_address, "reach HOST over IPv6");
  table.text("bind_source_ip", "ADDR", bind, "the local address");
  table.flag("rdma_cm", joins_by_cm, "meet, and connect the QPs, through rdma_cm").letter('R');
  table.flag("comm_rdma_cm", talks_by_cm, "only meet through rdma_cm").letter('z');
  table.flag("reversed", is_reversed, "the end without HOST takes the client's part");
  table.text("pin_cores", "LIST", cores, "run on these CPUs, such as 0,2,4-7");
  table.count("numa_node", numa_node, "run on this NUMA node; by default on the device's");
  table.flag("disable_numa", ignores_numa, "run wherever it was started");
}

void Flags::describe_amount(options::Table& table) {
  table.size("size", size, "bytes in a message (default 64K; for latency 2; atomics 8)")
      .range(1, 2 * kGiB - 1)
      .letter('s');
  table.flag("all", all_sizes, "every size from 2 B to 8 MiB, doubling").letter('a');
  table.count("iters", iterations, "messages for each QP (default 1000; ib_write_bw 5000)")
      .range(5, uint64_t{1} << 32)
      .letter('n');
  table.count("duration", seconds, "run for so many seconds").range(1, 31'536'000).letter('D');
  table.count("margin", margin_seconds, "seconds at each end that do not count (default -D / 4)")
      .letter('f');
  table.flag("run_infinitely", is_endless, "bandwidth: a row every -D seconds (5), until stopped");
  table.flag("bidirectional", is_bidirectional, "bandwidth: both ends send").letter('b');
  table.flag("perform_warm_up", warms_up, "WRITE, READ and atomic bandwidth: fill the queues once");
  table.flag("write_with_imm", with_immediate, "WRITEs carry an immediate, and take a receive");
  table.flag("send_with_imm", sends_immediates, "SENDs carry an immediate");
  table.choice("atomic_type", atomic_type, {"CMP_AND_SWAP", "FETCH_AND_ADD"}, "default the second")
      .letter('A');
  table.count("latency_gap", gap_us, "latency: microseconds to wait before each post");
  table.number("rate_limit", rate_limit, "bandwidth: send at this rate, in --rate_units");
  table.choice("rate_units", rate_unit, {"g", "M", "p"}, "Gb/s, MiB/s or messages a second");
  table.choice("rate_limit_type", rate_limiter, {"SW"}, "the program keeps the pace");
  table.count("burst_size", burst, "with --rate_limit, messages that go out together")
      .range(1, 1 << 20);
}

void Flags::describe_queues(options::Table& table) {
  table.choice("connection", connection, {"RC", "UC", "UD"}, "the transport").letter('c');
  table.count("qp", qps, "bandwidth: queue pairs").range(1, 16'384).letter('q');
  table.count("tx-depth", tx_depth, "slots in each send queue (default 128; for latency 1)")
      .range(1, 15'000)
      .letter('t');
  table.count("rx-depth", rx_depth, "receives kept posted (default 512)")
      .range(1, 16'384)
      .letter('r');
  table.count("post_list", post_list, "bandwidth: work requests in one post")
      .range(1, 15'000)
      .letter('l');
  table.count("recv_post_list", receive_post_list, "bandwidth: receives in one post")
      .range(1, 16'384);
  table.count("cq-mod", cq_moderation, "signal every Nth request (default 100; above 8K, 1)")
      .range(1, 1024)
      .letter('Q');
  table.size("inline_size", inline_bytes, "send messages of up to this size inline")
      .range(0, 1024)
      .letter('I');
  table
      .count("outs", outstanding_reads,
             "outstanding READs or atomics; by default the device's limit")
      .letter('o');
  table.flag("events", uses_events, "sleep until a completion comes").letter('e');
  table.flag("use-srq", uses_srq, "SEND: receive through a shared queue");
  table.flag("use_old_post_send", uses_old_post_send, "post lists of requests, also on mlx5");
  table.flag("no_lock", is_lock_free, "make the QPs in a thread domain, which has no locks");
  table.count("cqe_poll", poll_batch, "the most completions that one poll takes (default 64)")
      .at_least(1);
  table.flag("disable_dynamic_polling", has_fixed_polls, "accepted; its polls are all alike");
  table.text("flow_label", "LIST", flow_labels, "flow labels, which the QPs take in turn");
  table.size("mtu", path.mtu, "path MTU; by default the smaller of the two ends'")
      .range(256, 4096)
      .letter('m');
  table.count("sl", path.sl, "service level").range(0, 15).letter('S');
  table.count("tos", path.tos, "with -R, the type of service").letter('T');
  table.count("tclass", traffic_class, "without -R, the traffic class");
  table.count("pkey_index", path.pkey_index, "index of the partition key");
  table.count("qp-timeout", path.ack_timeout, "wait 4.096 µs times 2^N for an acknowledgement")
      .range(0, 31)
      .letter('u');
  table.count("retry_count", path.retry_count, "how often a packet is sent again").range(0, 7);
}

void Flags::describe_memory(options::Table& table) {
  table.count("use_cuda", cuda_index, "the memory of this CUDA GPU");
  table.text("use_cuda_bus_id", "ADDRESS", cuda_address, "the same, by its PCI address");
  table.flag("use_cuda_dmabuf", needs_cuda_dmabuf,
             "register it as a dma-buf, never as peer memory");
  table.flag("use_data_direct", uses_data_direct, "register that dma-buf for Data Direct");
  table.flag("use_cuda_pcie_mapping", maps_over_pcie,
             "accepted with --use_data_direct, which does so");
  table.count("use_rocm", rocm_index, "the memory of this ROCm GPU");
  table.flag("use_rocm_dmabuf", needs_rocm_dmabuf,
             "register it as a dma-buf, never as peer memory");
  table.flag("mr_per_qp", has_region_for_each_qp, "register each QP's memory by itself");
  table.flag("use_hugepages", uses_huge_pages, "take the memory from huge pages of 2 MiB");
  table.flag("odp", uses_odp, "on-demand paging");
  table.flag("disable_pcie_relaxed", is_strictly_ordered, "register without relaxed ordering");
}

void Flags::describe_output(options::Table& table) {
  table.flag("report_gbits", reports_gigabits, "bandwidth in Gb/s, not in MiB/s");
  table.choice("output", output, {"bandwidth", "message_rate", "latency"}, "print only this mean");
  table.flag("out_json", writes_json, "write perftest's JSON file");
  table.text("out_json_file", "FILE", json_path, "the name of that file");
  table.flag("noPeak", skips_peak, "bandwidth: do not look for the peak").letter('N');
  table.flag("report-both", reports_both, "with -b, also a row for each direction");
  table.flag("cpu_util", reports_cpu, "with -D, the host's user time as a share of user and idle");
  table
      .text("report-counters", "LIST", counters,
            "under each row, how far these have moved: "
            "counters/port_xmit_data,hw_counters/out_of_buffer")
      .letter('W');
  table.flag("report-histogram", lists_sorted, "latency: list the samples, sorted").letter('H');
  table.flag("report-unsorted", lists_unsorted, "latency: list the samples in their order")
      .letter('U');
  table.flag("report-cycles", reports_cycles, "latency in CPU cycles").letter('C');
  table.number("limit_bw", least_bandwidth, "fail below this bandwidth").letter('w');
  table.number("limit_msgrate", least_message_rate, "fail below this rate, in Mpps").letter('y');
  table.flag("CPU-freq", ignores_cpu_frequency, "accepted; the clock does not depend on it")
      .letter('F');
  table.count("wait_destroy", linger_seconds, "seconds to wait before the tear-down");
  table.flag("version", shows_version, "print the version of perftest that it speaks").letter('V');
}

bool read_arguments(const Command& command, std::vector<std::string> arguments,
                    Invocation& invocation) {
  constexpr int kOperand = 1;
  const Syntax syntax(command);
  arguments.insert(arguments.begin(), command.name);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  optind = 0;
  for (int code = syntax.next(words); code != -1; code = syntax.next(words)) {
    if (code == 'h') return false;
    if (code == kOperand) {
      invocation.operands.emplace_back(optarg);
      continue;
    }
    const KnownFlag* flag = syntax.find(code);
    if (flag == nullptr) throw unreadable(command, syntax, code, words.at(optind - 1));
    if (flag->refusal != nullptr) {
      throw Error({.kind = FaultKind::usage,
                   .message = fmt::format("{} cannot honour {}", command.name, title_of(*flag)),
                   .cause = std::string(flag->refusal->cause),
                   .remedy = std::string(flag->refusal->remedy)});
    }
    invocation.settings[flag->name] = flag->takes_value ? optarg : "true";
  }
  invocation.operands.insert(invocation.operands.end(), words.begin() + optind, words.end() - 1);
  return true;
}

}  // namespace rdmascope::compat::perftest
