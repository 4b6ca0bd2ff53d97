#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "result/metric.h"
#include "stats/recorder.h"

namespace rdmascope::result {

enum class Status { ok, failed, unsupported, interrupted };

constexpr auto kStatusNames =
    std::to_array<std::string_view>({"ok", "failed", "unsupported", "interrupted"});

constexpr std::string_view name_of(Status status) {
  return kStatusNames.at(static_cast<size_t>(status));
}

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
};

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
  /// Side -> counter -> how far it moved.
  Json counters = Json::object();
  /// What else a benchmark found: series, matrices, shares.
  Json details = Json::object();

  template <typename Number>
  void set(const Metric& metric, Number value) {
    metrics[metric.name] = value;
  }
  void add(const Metric& metric, uint64_t amount) { set(metric, count(metric) + amount); }
  /// Takes in the value of a run beside this one, if the metric is a sum or a highest.
  void merge(const Metric& metric, const Result& part);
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
};

/// The GPUs whose memory it used: `details.client_gpu` and `server_gpu`, or a mesh's `gpus`.
std::vector<Json> gpus_in(const Result& result);

/// A result file.
struct Document {
  Json tool = Json::object();
  Json hosts = Json::array();
  std::vector<Result> results;
  /// Its file was written while the run lasted.
  bool is_unfinished = false;

  /// Adds a host's facts, or updates those of the same role, name and device.
  void record_host(const Json& host);
};

/// An empty one, stamped with this version and the time.
Document start_document(const std::vector<std::string>& command_line);

}  // namespace rdmascope::result
