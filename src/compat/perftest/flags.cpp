#include "compat/perftest/flags.h"

#include "base/units.h"

namespace rdmascope::compat::perftest {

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
  table.flag("use_old_post_send", uses_old_post_send, "accepted; it always posts that way");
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
  table.count("use_rocm", rocm_index, "the memory of this ROCm GPU");
  table.flag("use_rocm_dmabuf", needs_rocm_dmabuf,
             "register it as a dma-buf, never as peer memory");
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

}  // namespace rdmascope::compat::perftest
