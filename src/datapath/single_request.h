#pragma once

#include "datapath/completion_queues.h"
#include "datapath/sender.h"

// For code that has one request in flight at a time.
namespace rdmascope::datapath {

/// Waits for the next completion, which is that of `work`: "a receive". Throws if it fails, or
/// does not come in time.
void await_completion(CompletionQueues& completions, std::string_view work, Duration timeout,
                      const Stop& stop);

/// The two halves of send_and_wait, for requests of one QP that are to follow each other at once.
void post_one(Sender& sender);
void await_one(Sender& sender, CompletionQueues& completions, Duration timeout, const Stop& stop);

/// Posts one request, and returns once it has completed. `sender` has a depth of 1.
void send_and_wait(Sender& sender, CompletionQueues& completions, Duration timeout,
                   const Stop& stop);

}  // namespace rdmascope::datapath
