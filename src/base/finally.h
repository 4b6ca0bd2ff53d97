#pragma once

#include <utility>

namespace rdmascope {

/// Runs `action` when its scope ends, by an exception too: the way to keep the results so far.
template <typename Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(std::move(action)) {}
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() { action_(); }

 private:
  Action action_;
};

}  // namespace rdmascope
