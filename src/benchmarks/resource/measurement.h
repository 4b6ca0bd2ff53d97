#pragma once

#include "benchmarks/resource/worker.h"
#include "result/result.h"

namespace rdmascope::benchmarks::resource {

/// Creates and destroys one point's objects on all its threads, in this process.
class Measurement {
 public:
  /// `endpoint` is null for a kind that needs no device.
  Measurement(const Options& options, const verbs::Endpoint* endpoint, Stop& stop,
              Progress& progress);

  /// `while_holding`, if given, is called once a round's objects are all alive. Throws.
  void run(const host::Placement& placement, std::function<void()> while_holding = {});
  bool has_failed() const { return group_.failure().has_value(); }

  /// Writes what was measured so far. No thread may be measuring.
  void publish(result::Result& result) const;

 private:
  const Options& options_;
  const verbs::Endpoint* endpoint_;
  ThreadGroup group_;
  std::deque<Worker> workers_;
};

/// Fills in the metrics that follow from a result's steps, and from the time that creating and
/// destroying took.
void derive_metrics(const Options& options, uint64_t creating_ns, uint64_t destroying_ns,
                    result::Result& result);

}  // namespace rdmascope::benchmarks::resource
