#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/units.h"
#include "diagnosis/explain.h"
#include "result/result.h"

namespace rdmascope::cm {

/// How a sustained load fell behind, as far as its percentiles do not show it.
struct Lag {
  /// The rise in latency from a backlog that was still growing at the end.
  uint64_t backlog_growth_ns = 0;
  /// The connections that were due or under way when the load was cut short.
  uint64_t unfinished = 0;
  uint64_t longest_unfinished_ns = 0;

  void merge(const Lag& other) {
    backlog_growth_ns = std::max(backlog_growth_ns, other.backlog_growth_ns);
    unfinished += other.unfinished;
    longest_unfinished_ns = std::max(longest_unfinished_ns, other.longest_unfinished_ns);
  }

  /// `finished` holds the latencies of the connections that were made.
  void warn(const stats::Recorder& finished, result::Result& result) const {
    if (backlog_growth_ns > 0) {
      result.warn(fmt::format(
          "connections fell due faster than they were made, so the backlog grew by {} and "
          "full_connect depends on the run's length; lower --rate, or find one with --rate max",
          format_time(backlog_growth_ns)));
    }
    if (unfinished > 0 && longest_unfinished_ns > finished.distribution().percentile(99)) {
      result.warn(fmt::format(
          "the run ended with {} unfinished after up to {}, which no figure shows; the true tail "
          "is longer, and the true rate lower",
          format_count(unfinished, "connection"), format_time(longest_unfinished_ns)));
    }
  }
};

/// Both sides' steps, in the order in which results list them.
enum class Step : uint8_t {
  full_connect,
  start_delay,
  request_to_accept,
  create_id,
  bind_addr,
  resolve_addr,
  resolve_route,
  create_qp,
  init_qp_attr,
  init_qp,
  rtr_qp_attr,
  rtr_qp,
  rts_qp_attr,
  rts_qp,
  cm_connect,
  establish,
  accept,
  accept_to_established,
  disconnect,
  destroy_id,
  destroy_qp,
};

constexpr auto kStepNames =
    std::to_array<std::string_view>({"full_connect",  "start_delay", "request_to_accept",
                                     "create_id",     "bind_addr",   "resolve_addr",
                                     "resolve_route", "create_qp",   "init_qp_attr",
                                     "init_qp",       "rtr_qp_attr", "rtr_qp",
                                     "rts_qp_attr",   "rts_qp",      "cm_connect",
                                     "establish",     "accept",      "accept_to_established",
                                     "disconnect",    "destroy_id",  "destroy_qp"});
static_assert(kStepNames.size() == static_cast<size_t>(Step::destroy_qp) + 1);

constexpr std::string_view name_of(Step step) { return kStepNames.at(static_cast<size_t>(step)); }

/// Counts a shard's connections from 0, in the order in which they start.
using Serial = uint64_t;

/// Single steps of single connections, kept for --trace.
struct Trace {
  struct Slice {
    Serial connection;
    Step step;
    uint64_t start;
    uint64_t end;
  };

  std::vector<Slice> slices;
  /// Each connection's port on the client, by which the two ends' traces are matched.
  std::vector<uint16_t> client_ports;
};

/// What one shard (a thread with its own event channel) measured.
class StepRecorder {
 public:
  void record(Step step, Serial connection, uint64_t start, uint64_t end) {
    (*this)[step].record(start, end);
    if (traces(connection)) trace_.slices.push_back({connection, step, start, end});
  }

  /// Times `call`, which returns 0 on success, and gives the time at which it ended. A failure is
  /// counted and thrown, under the call's name.
  template <typename Work>
  uint64_t time(Step step, Serial connection, Call name, Work call) {
    const uint64_t start = Clock::now();
    const int returned = call();
    const uint64_t end = Clock::now();
    if (returned != 0) {
      const int error_number = error_number_of(returned);
      (*this)[step].fail();
      throw step_error(step, name, error_number);
    }
    record(step, connection, start, end);
    return end;
  }

  [[gnu::cold, gnu::noinline]] static Error step_error(Step step, Call call, int error_number) {
    const std::string name(name_of(step));
    Fault fault = call_fault(name + " failed", call, error_number);
    fault.step = name;
    return Error(fault);
  }

  /// Counts it with its like.
  [[gnu::noinline]] void add_fault(Fault fault) { failures_.add_error(std::move(fault)); }
  /// Counts connections that were never started as failed.
  void add_unstarted(uint64_t connections, Fault why) {
    if (connections == 0) return;
    (*this)[Step::full_connect].fail(connections);
    why.step = name_of(Step::full_connect);
    why.count = connections;
    add_fault(std::move(why));
  }
  const std::vector<Fault>& faults() const { return failures_.errors; }

  /// Keeps the steps of the first `connections`, in memory that it takes now.
  void trace_first(size_t connections) {
    trace_.client_ports.resize(connections);
    trace_.slices.resize(connections * kStepNames.size());  // touches the pages, off the clock
    trace_.slices.clear();
  }
  bool traces(Serial connection) const { return connection < trace_.client_ports.size(); }
  void note_client_port(Serial connection, uint16_t port) {
    trace_.client_ports.at(connection) = port;
  }
  const Trace& trace() const { return trace_; }

  Lag& lag() { return lag_; }
  stats::Recorder& operator[](Step step) { return recorders_[static_cast<size_t>(step)]; }
  uint64_t failed(Step step) const { return recorders_[static_cast<size_t>(step)].failed(); }
  /// Adds another shard's recorders and faults.
  void merge(const StepRecorder& other) {
    for (size_t step = 0; step < recorders_.size(); ++step)
      recorders_[step].merge(other.recorders_[step]);
    for (const Fault& fault : other.faults()) add_fault(fault);
    lag_.merge(other.lag_);
  }
  /// Adds the steps that ran, the warnings, and the faults with their diagnoses.
  void report(Side side, result::Result& result) const {
    for (size_t step = 0; step < recorders_.size(); ++step)
      result.add_step(kStepNames[step], side, recorders_[step]);
    lag_.warn(recorders_[static_cast<size_t>(Step::full_connect)], result);
    for (Fault fault : faults()) {
      fault.side = name_of(side);
      result.add_error(diagnosis::explain(std::move(fault)));
    }
  }

 private:
  std::array<stats::Recorder, kStepNames.size()> recorders_;
  result::Result failures_;
  Lag lag_;
  Trace trace_;
};

}  // namespace rdmascope::cm
