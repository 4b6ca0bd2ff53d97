#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "intercept.h"

/// The ledger knows every live object and what it rests on. It records a violation when an object
/// is used or destroyed out of order, and a leak for whatever the program never destroys.
namespace rdmascope::test_device::ledger {

struct Entry {
  std::string_view kind;
  /// What must outlive the object. The first is its context, if it has one.
  std::vector<const void*> parents = {};
  /// The kernel's name for the object, within its context.
  std::optional<uint32_t> handle = {};
};

void add(const void* object, Entry entry);
void remove(const void* object);
bool is_live(const void* object, std::string_view kind);
uint64_t population(std::string_view kind);

/// 0 if `object` is a live `kind` that nothing rests on. Otherwise records a violation and
/// returns its errno.
int check_destroy(const void* object, std::string_view kind);

/// Records as leaks, and forgets, the objects of a context that is being closed.
void close_context(const void* context);

struct Handle {
  const void* object;
  uint32_t handle;
};
std::vector<Handle> handles(const void* context, std::string_view kind);

/// Enters `object` unless it is null, and returns it. `describe` gives its entry.
template <class Object, class Describe>
Object* created(Object* object, Describe describe) {
  if (object != nullptr) add(object, describe(*object));
  return object;
}

/// Calls `destroy` if the object may go now, and returns 0 or the errno.
template <class Destroy>
int destroy(const void* object, std::string_view kind, Destroy destroy) {
  if (const int error = check_destroy(object, kind)) return error;
  // First, since another thread can be given the same address as soon as it is freed.
  remove(object);
  return destroy();
}

}  // namespace rdmascope::test_device::ledger
