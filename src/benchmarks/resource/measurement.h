#pragma once

#include "benchmarks/resource/worker.h"
#include "flow/session.h"

namespace rdmascope::benchmarks::resource {

/// Creates and destroys one point's objects on all its threads, in this process.
class Measurement {
 public:
  /// `endpoint` is null for a kind that needs no device.
  Measurement(const Options& options, const verbs::Endpoint* endpoint, Stop& stop,
              Progress& progress);

  void use_profiler(profile::Profiler* profiler) { group_.profiler = profiler; }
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

/// --destroy crash. In each iteration a child creates the objects and is killed. The step
/// `cleanup` runs from the signal until the kernel has ended the child; `empty_cleanup` is the same
/// for a child that holds only what the objects rest on. Throws if an object outlives the child.
void measure_crashes(const Options& options, Session& session);

}  // namespace rdmascope::benchmarks::resource
