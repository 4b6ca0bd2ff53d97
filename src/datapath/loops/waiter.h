#pragma once

#include "datapath/completion_queues.h"

namespace rdmascope::datapath {

/// What a loop does when it finds nothing: it spins, yields or sleeps, heeds the Stop, and keeps
/// track of the silence. A spin reads no clock, so it adds nothing to what is measured.
class Waiter {
 public:
  enum class Method { spin, yield, sleep };

  Waiter(CompletionQueues& completions, const Stop& stop, Method method)
      : spins_per_look_(method == Method::spin    ? 1024
                        : method == Method::yield ? 16
                                                  : 1),
        until_look_(spins_per_look_),
        method_(method),
        completions_(completions),
        stop_(stop) {}

  /// Something came, so the silence starts anew.
  void progressed() { silent_since_ = 0; }
  /// Now and then gives the length of the silence, and otherwise 0. It sleeps no later than
  /// `wake_at`, a time of the Clock.
  Duration idle(uint64_t wake_at = UINT64_MAX) {
    if (--until_look_ > 0) [[likely]] {
      return 0ns;
    }
    return look(wake_at);
  }

 private:
  Duration look(uint64_t wake_at);

  uint64_t silent_since_ = 0;
  uint64_t last_look_ = 0;
  uint32_t spins_per_look_;
  uint32_t until_look_;
  Method method_;
  CompletionQueues& completions_;
  const Stop& stop_;
};

}  // namespace rdmascope::datapath
