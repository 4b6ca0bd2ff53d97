#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "settings.h"

namespace rdmascope::test_device {

enum class Action { fail, delay, spin, signal, swallow, reject, inject, replace, flip, status };

/// One entry of TEST_DEVICE_FAULTS: `[ROLE/]CALL#N[+]=ACTION[:VALUE]`.
struct Fault {
  std::string text;
  std::optional<Role> role;
  std::string call;
  uint64_t first = 1;
  uint64_t last = 1;
  Action action = Action::fail;
  uint64_t value = 0;
};

/// A place where faults strike: a library call, a message or a completion.
class Site {
 public:
  /// `trace_kind` heads the site's lines in a trace; a site without one is not traced.
  static Site& named(const char* name, const char* trace_kind = nullptr);

  /// Counts one passage, and carries out the delays and signals that are due. Returns any other
  /// fault that is due, already recorded as fired, for the caller to carry out.
  const Fault* pass();

 private:
  Site(const char* name, const char* trace_kind);

  const char* name_;
  const char* trace_kind_;
  std::vector<Fault> faults_;
  std::atomic<uint64_t> passages_ = 0;
};

inline bool asks_for(const Fault* fault, Action action) {
  return fault != nullptr && fault->action == action;
}

}  // namespace rdmascope::test_device
