#pragma once

#include "flow/benchmark.h"
#include "result/point.h"

namespace rdmascope {

// Finds the declarations behind a result, which may be of a later or an earlier release.

/// For an unknown benchmark, one that declares nothing.
const result::Schema& schema_of(const result::Result& result);
/// Those of all the benchmarks, of `doctor` and of `mesh`.
const std::vector<const result::Declaration*>& all_declarations();

/// For a figure that a file gives only by its key.
result::Unit unit_of(const std::string& key);
/// That of the result's option, or else of any benchmark's, or else the one that the key ends in.
options::Type type_of_parameter(const result::Result& result, const std::string& key);

/// Whether a result of connect took all its connections through one step before the next.
bool is_phased(const result::Result& result);
/// Sets `is_queued` on those of its steps in which a phased connection waits for the others.
void mark_queued_steps(result::Result& result);

/// The benchmarks that a mesh can run.
BenchmarkList flow_benchmarks();
/// "connect, latency, check"
std::string flow_benchmark_names();
/// Throws a usage error for any other.
const Benchmark& flow_benchmark_named(const std::string& name);

}  // namespace rdmascope
