#pragma once

#include "compat/perftest/peer.h"
#include "compat/perftest/text.h"

namespace rdmascope::compat::perftest {

/// One end of a test, from the connection to the tear-down: all of it but the runs.
class Meeting {
 public:
  /// Returns with the QPs joined, and all printed that stands above the table.
  Meeting(const Test& test, Session& session, result::Document& document);

  RemoteEnd& peer() { return *peer_; }
  QueuePairs& qps() { return *qps_; }
  std::vector<uint32_t> sizes() const { return test_.sizes(qps_->setup().mtu_bytes); }
  datapath::perftest::Loop::Setting loop_setting();
  /// Over the window of the last timed run, or the last await_client().
  double cpu_percent() const { return cpu_at_edges_[1].percent_since(cpu_at_edges_[0]); }

  /// Readies the QPs for this size, and gives it a result of its own.
  void begin_size(uint32_t size);
  /// What a peer that has been running this size may still need before it speaks.
  Allowance after_run();
  /// For a passive server: the barrier that comes when its client has run every size.
  void await_client();

  /// Under --output only rows are printed.
  void print(const std::string& text) const;
  /// Prints it, and writes perftest's JSON file anew.
  void publish(const Row& row);
  void part();

 private:
  void open_channel();
  void place_thread();
  void join();
  /// For -W: its lines, with how far each counter has moved since the last call.
  std::string counters_text();
  void note_cpu() { cpu_at_edges_ = {cpu_at_edges_[1], CpuTimes::now()}; }
  Duration time_to_work_out_peak() const;

  const Test& test_;
  Session& session_;
  result::Document& document_;
  std::optional<host::Pinning> pinning_;
  host::Counters counters_;
  std::optional<CmAddresses> route_;
  std::optional<RemoteEnd> peer_;
  std::optional<QueuePairs> qps_;
  std::array<CpuTimes, 2> cpu_at_edges_;
};

// Each runs every size, with the steps of the wire that come between and after them.
void run_bandwidth(const Test& test, Session& session, Meeting& meeting);
void run_latency(const Test& test, Session& session, Meeting& meeting);

}  // namespace rdmascope::compat::perftest
