#pragma once

#include "result/details.h"
#include "stats/recorder.h"

namespace rdmascope::result {

enum class Status { ok, failed, unsupported, interrupted };
constexpr auto names_of(Status /*status*/) {
  return std::array{"ok", "failed", "unsupported", "interrupted"};
}
constexpr Status fallback_of(Status /*status*/) { return Status::failed; }

/// Appends `item` unless the list has it.
template <typename Item>
void add_once(std::vector<Item>& list, Item item) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

/// Nothing if `object` has no such number.
std::optional<double> number_in(const Json& object, std::string_view key);

struct Step {
  std::string name;
  Side side = Side::client;
  stats::Distribution samples;
  uint64_t failed = 0;
  uint64_t span_ns = 0;
  /// Its times include the wait behind the other connections.
  bool is_queued = false;
};

/// In a frame a step is one flat list, since a root reads thousands and a file's form costs three
/// times as much to parse. The second reads both.
Json encode_own(const Step& step);
void decode_own(const Json& sent, Step& step);

/// One point of one benchmark, measured once.
struct Result {
  std::string benchmark;
  Json parameters = Json::object();
  uint64_t repetition = 0;
  Status status = Status::ok;
  uint64_t elapsed_ns = 0;
  /// Numbers only, each with its unit in its name.
  Json metrics = Json::object();
  std::vector<Step> steps;
  std::vector<Fault> errors;
  /// Why a figure is suspect, each with its advice.
  std::vector<std::string> warnings;

  CountersBySide counters;
  Details details;
  FIELDS(benchmark, parameters, repetition, status, elapsed_ns, metrics, steps, errors, warnings,
         counters, details)

  /// Records values that the run has settled, a struct with FIELDS, among the parameters.
  template <typename InForce>
  void settle(const InForce& values) {
    parameters.update(encode(values));
  }

  template <typename Number>
  void set(const Metric& metric, Number value) {
    metrics[metric.name] = value;
  }
  void add(const Metric& metric, uint64_t amount) { set(metric, count(metric) + amount); }

  bool has(const Metric& metric) const { return metrics.contains(metric.name); }
  /// These two give 0 if it is absent.
  uint64_t count(const Metric& metric) const { return metrics.value(metric.name, uint64_t{0}); }
  double number(const Metric& metric) const { return metrics.value(metric.name, 0.0); }
  std::optional<double> find(const Metric& metric) const { return number_in(metrics, metric.name); }

  /// Leaves out a step that did not run. A step that is here already gets the samples, and the
  /// spans add up, as those of batches do.
  void add_step(std::string_view name, Side side, const stats::Recorder& recorder);
  void add_step(Step step);
  /// Null if it did not run.
  const Step* find_step(std::string_view name, Side side = Side::client) const;
  /// Counts it with its like, and sets the status.
  void add_error(Fault fault);
  void warn(std::string warning) { add_once(warnings, std::move(warning)); }
  /// Marks its times and rates, which then convict nobody.
  void disturb(const std::string& how) {
    set(kDisturbed, 1);
    warn("disturbed: " + how);
  }
};

/// One of several ports that ran at once.
struct PortResult {
  std::string device;               // "mlx5_0:1"
  std::string peer_device;          // empty if it had none
  double link_bits_per_second = 0;  // 0 where unknown
  Result result;
  FIELDS(device, peer_device, link_bits_per_second)
};

/// False where the list came to one port, since the result is then that port's own.
inline bool has_ports(const Result& result) { return result.details.ports.size() > 1; }

/// None for a result of one port. Each has the parameters of the whole, but its name as `port`
/// in place of their number.
std::vector<PortResult> ports_in(const Result& whole);
/// Each result, followed by those of its ports.
std::vector<Result> with_ports(std::span<const Result> results);
/// Each result of one port, and in place of any other those of its ports.
std::vector<Result> by_port(std::span<const Result> results);

/// The GPUs whose memory it used.
std::vector<host::GpuFacts> gpus_in(const Result& result);

// The one way to add results up: those of servers, ports, flows, rounds and reconnections.

enum class Timing { in_turn, at_once };

/// Adds the time, the samples, the counters and the metrics of `part`, each metric as it is
/// declared. Times add up in turn, and at once the longest stands for all. Errors, warnings and
/// details, but for doubts, need their owner's name, and so are for the caller.
void merge(Result& total, const Result& part, const Declaration& declared, Timing timing);

/// Has the rates be of a longer time, in which no more was done.
void stretch(Result& total, uint64_t elapsed_ns, const Declaration& declared);
void drop_rates(Result& result, const Declaration& declared);

void add_counters(CountersBySide& total, const CountersBySide& more);
/// Adds each unless one that differs only in its numbers is there, or there are many already.
void add_unlike_warnings(Result& total, const std::vector<std::string>& warnings);

}  // namespace rdmascope::result

CODEC(extern, rdmascope::result::Details);
CODEC(extern, rdmascope::result::Result);
