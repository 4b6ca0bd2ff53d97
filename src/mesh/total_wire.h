#pragma once

#include "result/result.h"

// What a member's flows have measured in a round, as it goes to the root. The root reads thousands
// of these, so a step is one flat list and not its entry in a result file, which costs three times
// as much to parse.
namespace rdmascope::mesh {

/// Of its parameters, only those that differ from `ordered` go along.
Json total_to_wire(const result::Result& total, const Json& ordered);
/// Throws if it is malformed.
result::Result total_from_wire(const Json& sent);

}  // namespace rdmascope::mesh
