#pragma once

#include <infiniband/verbs.h>

#include <string>
#include <vector>

#include "base/deadline.h"
#include "base/error.h"

namespace rdmascope::datapath {

/// A completion that failed, in words. `work` is what it was for: "a WRITE", "a receive".
Fault completion_fault(const ibv_wc& completion, std::string_view work);

/// `awaited` did not come: "completion", "reply".
Fault silence_fault(std::string_view awaited, Duration waited);

/// Takes and acknowledges the asynchronous events that wait on a context, and names each kind
/// once. It does not block.
std::vector<std::string> take_async_events(ibv_context& context);

}  // namespace rdmascope::datapath
