#pragma once

#include <sched.h>

#include "datapath/completion_fault.h"
#include "datapath/completion_queues.h"
#include "datapath/sender.h"

// For code that has one request in flight at a time.
namespace rdmascope::datapath {

/// Waits for the next completion, which is that of `work`: "a receive". Throws if it fails, or
/// does not come in time.
inline void await_completion(CompletionQueues& completions, std::string_view work, Duration timeout,
                             const Stop& stop) {
  const Deadline deadline = Deadline::after(timeout);
  std::array<ibv_wc, 1> found{};
  while (completions.poll(found).empty()) {
    stop.check();
    if (deadline.expired()) throw Error(silence_fault("completion", timeout));
    if (completions.can_sleep()) {
      completions.sleep(deadline, stop);
    } else {
      sched_yield();  // A software device may need this CPU to do the work.
    }
  }
  if (found[0].status != IBV_WC_SUCCESS) throw Error(completion_fault(found[0], work));
}

/// The two halves of send_and_wait, for requests of one QP that are to follow each other at once.
inline void post_one(Sender& sender) {
  sender.begin(1, 0);
  sender.post_batch(1);
}

inline void await_one(Sender& sender, CompletionQueues& completions, Duration timeout,
                      const Stop& stop) {
  await_completion(completions, traits_of(sender.operation()).noun, timeout, stop);
  sender.window().complete(1);
}

/// Posts one request, and returns once it has completed. `sender` has a depth of 1.
inline void send_and_wait(Sender& sender, CompletionQueues& completions, Duration timeout,
                          const Stop& stop) {
  post_one(sender);
  await_one(sender, completions, timeout, stop);
}

}  // namespace rdmascope::datapath
