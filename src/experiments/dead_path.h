#pragma once

#include "experiments/conclusion.h"

namespace rdmascope::experiments {

/// Of the two ends: 0 is the client.
using Senders = std::vector<size_t>;

/// "the server (node7)"
std::string title_of(const Ends& ends, size_t end);
/// "from 192.0.2.1 to 192.0.2.2", "between LID 7 and LID 9"
std::string way_of(const Ends& ends, const Senders& from);

std::optional<diagnosis::Candidate> find_missing_route(const Ends& ends, const Observed& round);
/// What is wrong even while packets pass.
std::optional<Fault> find_fault_in_tables(const Ends& ends, const Observed& round);
/// No packet arrives from the ends `cut`, or one of them could not even join its QPs.
Fault explain_dead_path(const Ends& ends, const Observed& first, const Observed& last, Senders cut);

}  // namespace rdmascope::experiments
