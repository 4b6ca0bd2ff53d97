#pragma once

#include "compat/perftest/flags.h"
#include "compat/perftest/wire.h"
#include "datapath/perftest/loop.h"

namespace rdmascope::compat::perftest {

/// One end's flags, with perftest's defaults and rules applied. What depends on the device or the
/// peer is in a Setup.
struct Test : Flags {
  /// Throws a usage error for flags that do not go together, or do not apply to the program.
  Test(const Program& its_program, const Flags& flags);

  const Program& program;
  Operation op;
  /// Under --reversed this is not the end that has HOST.
  Side side;
  datapath::perftest::Amount amount;
  uint32_t send_depth = 1;
  uint32_t receive_depth = 1;
  uint32_t signal_every = 1;
  bool finds_peak = false;
  memory::Options memory;
  std::vector<uint32_t> labels;
  /// The flags that change nothing here, and other things that the user should know.
  std::vector<std::string> warnings;

  bool is_latency() const { return program.is_latency; }
  bool is_atomic() const { return program.op == Operation::fetch_add; }
  bool fetches() const { return op == Operation::read || is_atomic(); }
  bool uses_receives() const { return op == Operation::send || op == Operation::write_imm; }
  bool uses_cuda() const { return cuda_index || !cuda_address.empty(); }
  bool uses_gpu() const { return uses_cuda() || rocm_index; }
  bool meets_by_cm() const { return joins_by_cm || talks_by_cm; }
  /// Whether the server does more than lend its memory.
  bool needs_server() const {
    return uses_receives() || is_bidirectional || (is_latency() && !fetches());
  }
  bool is_passive() const { return side == Side::server && !needs_server(); }
  bool sends_bandwidth() const {
    return !is_latency() && (side == Side::client || is_bidirectional);
  }
  bool shows_cpu() const { return reports_cpu && seconds; }
  /// Of the unit in which bandwidth is printed, and sent.
  double unit_bytes() const { return reports_gigabits ? 1e9 / 8 : double{kMiB}; }
  /// In the order in which they run. A UD message must fit the MTU, which -s alone may pass.
  std::vector<uint32_t> sizes(uint32_t mtu_bytes = 4096) const;
  /// For --rate_limit, or 0.
  double messages_per_second(uint32_t message_bytes) const;
  datapath::WorkloadOptions workload(uint32_t mtu_bytes = 4096) const;
  Terms terms() const;

 private:
  void settle_amount();
  void settle_queues();
  void settle_path();
  void settle_memory();
  void settle_labels();
};

}  // namespace rdmascope::compat::perftest
