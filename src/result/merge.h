#pragma once

#include "result/details.h"
#include "result/result.h"

namespace rdmascope::result {

// The one way to add results up: those of servers, ports, flows, rounds and reconnections.

enum class Timing { in_turn, at_once };

/// Adds the time, the samples, the counters and the metrics of `part`, each metric as it is
/// declared. Times add up in turn, and at once the longest stands for all. Errors, warnings and
/// details need their owner's name, and so are for the caller.
void merge(Result& total, const Result& part, const Declaration& declared, Timing timing);

/// Has the rates be of a longer time, in which no more was done.
void stretch(Result& total, uint64_t elapsed_ns, const Declaration& declared);
void drop_rates(Result& result, const Declaration& declared);

void add_counters(CountersBySide& total, const CountersBySide& more);
/// Adds each unless one that differs only in its numbers is there, or there are many already.
void add_unlike_warnings(Result& total, const std::vector<std::string>& warnings);

}  // namespace rdmascope::result
