#include "benchmarks/resource/lock_limit.h"

#include <sys/capability.h>

#include "base/units.h"
#include "host/limits.h"

namespace rdmascope::benchmarks::resource {
namespace {

// Only from the effective set, so that it can be taken up again.
bool set_ipc_lock(cap_flag_value_t value) {
  const Handle<std::remove_pointer_t<cap_t>, cap_free> capabilities(cap_get_proc());
  const cap_value_t capability = CAP_IPC_LOCK;
  return capabilities &&
         cap_set_flag(capabilities.get(), CAP_EFFECTIVE, 1, &capability, value) == 0 &&
         cap_set_proc(capabilities.get()) == 0;
}

rlimit set_lock_limit(uint64_t bytes) {
  rlimit previous{};
  getrlimit(RLIMIT_MEMLOCK, &previous);
  const rlim_t soft = bytes == options::kMax ? previous.rlim_max : bytes;
  const rlimit wanted{soft, std::max(soft, previous.rlim_max)};
  if (setrlimit(RLIMIT_MEMLOCK, &wanted) == 0) return previous;
  const int error_number = errno;
  Fault fault =
      call_fault("could not set --memlock " + format_size(bytes), "setrlimit", error_number);
  fault.cause = "the hard limit is " + format_size(previous.rlim_max) + " (RLIMIT_MEMLOCK)";
  fault.remedy = "raise memlock in /etc/security/limits.conf, or run as root";
  throw Error(fault);
}

}  // namespace

ScopedLockLimit::ScopedLockLimit(const Options& options) {
  if (options.memlock) previous_limit_ = set_lock_limit(*options.memlock);
  if (!options.drop_ipc_lock || !host::has_capability(CAP_IPC_LOCK)) return;
  dropped_capability_ = set_ipc_lock(CAP_CLEAR);
  if (dropped_capability_) return;
  const int error_number = errno;
  restore();
  throw call_error("could not drop CAP_IPC_LOCK", "cap_set_proc", error_number);
}

ScopedLockLimit::~ScopedLockLimit() { restore(); }

void ScopedLockLimit::restore() const {
  if (dropped_capability_) set_ipc_lock(CAP_SET);
  if (previous_limit_) setrlimit(RLIMIT_MEMLOCK, &*previous_limit_);
}

}  // namespace rdmascope::benchmarks::resource
