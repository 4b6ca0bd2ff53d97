#pragma once

#include "compat/common.h"

// perftest's flags, under its own names.

namespace rdmascope::compat::perftest {

enum class Connection { rc, uc, ud };
enum class AtomicType { compare_and_swap, fetch_and_add };
enum class Output { bandwidth, message_rate, latency };
enum class RateUnit { gigabits, mebibytes, messages };
enum class RateLimiter { software };
enum class Link { infiniband, ethernet };

constexpr uint16_t kDefaultPort = 18'515;

/// What was typed. A Test has the values in force.
struct Flags : SharedFlags {
  Flags() { port = kDefaultPort; }

  std::string device;
  uint8_t device_port = 1;
  std::optional<uint8_t> gid_index;
  bool prefers_ipv6_gid = false;
  bool prefers_ipv6_address = false;
  std::optional<Link> link;
  bool joins_by_cm = false;
  bool talks_by_cm = false;
  bool is_reversed = false;
  std::string cores;
  std::optional<uint16_t> numa_node;
  bool ignores_numa = false;

  std::optional<uint32_t> size;
  bool all_sizes = false;
  std::optional<uint64_t> iterations;
  std::optional<uint32_t> seconds;
  std::optional<uint32_t> margin_seconds;
  bool is_endless = false;
  bool is_bidirectional = false;
  bool warms_up = false;
  bool with_immediate = false;
  bool sends_immediates = false;
  std::optional<AtomicType> atomic_type;
  uint32_t gap_us = 0;
  std::optional<double> rate_limit;
  RateUnit rate_unit = RateUnit::gigabits;
  std::optional<RateLimiter> rate_limiter;
  std::optional<uint32_t> burst;

  Connection connection = Connection::rc;
  uint32_t qps = 1;
  std::optional<uint32_t> tx_depth;
  std::optional<uint32_t> rx_depth;
  uint32_t post_list = 1;
  std::optional<uint32_t> receive_post_list;
  std::optional<uint32_t> cq_moderation;
  std::optional<uint32_t> inline_bytes;
  std::optional<uint32_t> outstanding_reads;
  bool uses_events = false;
  bool uses_srq = false;
  bool uses_old_post_send = false;
  bool is_lock_free = false;
  std::optional<uint16_t> poll_batch;
  bool has_fixed_polls = false;
  std::string flow_labels;
  verbs::PathOptions path;
  std::optional<uint8_t> traffic_class;

  std::optional<uint16_t> cuda_index;
  std::string cuda_address;
  std::optional<uint16_t> rocm_index;
  bool needs_cuda_dmabuf = false;
  bool needs_rocm_dmabuf = false;
  bool uses_data_direct = false;
  bool maps_over_pcie = false;
  bool has_region_for_each_qp = false;
  bool uses_huge_pages = false;
  bool uses_odp = false;
  bool is_strictly_ordered = false;

  bool reports_gigabits = false;
  std::optional<Output> output;
  bool writes_json = false;
  std::string json_path = "perftest_out.json";
  bool skips_peak = false;
  bool reports_both = false;
  bool reports_cpu = false;
  std::string counters;
  bool lists_sorted = false;
  bool lists_unsorted = false;
  bool reports_cycles = false;
  std::optional<double> least_bandwidth;
  std::optional<double> least_message_rate;
  bool ignores_cpu_frequency = false;
  uint32_t linger_seconds = 0;
  bool shows_version = false;

  void describe(options::Table& table);

 private:
  void describe_ends(options::Table& table);
  void describe_amount(options::Table& table);
  void describe_queues(options::Table& table);
  void describe_memory(options::Table& table);
  void describe_output(options::Table& table);
};

/// Reads them as getopt_long does, and refuses by name those of perftest that cannot be honoured.
bool read_arguments(const Command& command, std::vector<std::string> arguments,
                    Invocation& invocation);

}  // namespace rdmascope::compat::perftest
