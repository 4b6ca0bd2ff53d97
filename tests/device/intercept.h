#pragma once

#include <cerrno>
#include <type_traits>

#include "faults.h"

/// Marks a definition that takes the place of a library's.
#define INTERPOSE extern "C" [[gnu::visibility("default")]]

/// The library's own `function`, looked up once.
#define REAL(function)                                                                \
  ([] {                                                                               \
    static const auto real =                                                          \
        reinterpret_cast<decltype(&(function))>(test_device::next_symbol(#function)); \
    return real;                                                                      \
  }())

namespace rdmascope::test_device {

void* next_symbol(const char* name);

/// Spans one intercepted call. Only the program's own calls are counted and can be faulted, not
/// those that the libraries make to serve them.
class Call {
 public:
  explicit Call(Site& site) : fault_(depth_++ == 0 ? site.pass() : nullptr) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --depth_; }

  const Fault* fault() const { return fault_; }
  /// Sets errno if the call is to fail.
  bool fails() const {
    if (!asks_for(fault_, Action::fail)) return false;
    errno = static_cast<int>(fault_->value);
    return true;
  }

  static bool in_progress() { return depth_ > 0; }
  static bool made_by_program() { return depth_ == 1; }

 private:
  static inline thread_local int depth_ = 0;
  const Fault* fault_;
};

/// How a function that returns an int reports a failure.
enum class Failure { errno_value, minus_one };

/// Runs `body` as the call `name`, unless a fault fails or swallows it.
template <Failure kFailure = Failure::errno_value, class Body>
auto intercept(const char* name, Body body) {
  using Result = decltype(body());
  static Site& site = Site::named(name, std::is_void_v<Result> ? "void-call" : "call");
  const Call call(site);
  if (asks_for(call.fault(), Action::swallow)) return Result();
  if constexpr (std::is_pointer_v<Result>) {
    if (call.fails()) return Result();
  } else if constexpr (!std::is_void_v<Result>) {
    if (call.fails()) return static_cast<Result>(kFailure == Failure::minus_one ? -1 : errno);
  }
  return body();
}

/// For the calls of librdmacm, and the few of libibverbs, that return -1 and set errno.
template <class Body>
int intercept_posix(const char* name, Body body) {
  return intercept<Failure::minus_one>(name, body);
}

}  // namespace rdmascope::test_device
