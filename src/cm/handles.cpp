#include "cm/handles.h"

#include <unistd.h>

#include "diagnosis/explain.h"
#include "verbs/device.h"

namespace rdmascope::cm {
namespace {

// librdmacm says ENODEV whenever it cannot list or open a device, and ENOENT when it cannot open
// its own node and finds no other in /dev/char. Counting the free descriptors afterwards would
// prove nothing, since other threads close theirs as they fail.
Error hidden_reason_error(Fault fault) {
  const Fault likely = diagnosis::explain({.error_number = EMFILE});
  fault.cause = "the device is there, but librdmacm could not open it; most likely " + likely.cause;
  fault.remedy = likely.remedy;
  return Error(fault);
}

}  // namespace

EventChannel create_event_channel() {
  if (rdma_event_channel* channel = rdma_create_event_channel()) return EventChannel(channel);
  int error_number = errno;
  const bool is_vague = error_number == ENODEV || error_number == ENOENT;
  const bool may_open = access("/dev/infiniband/rdma_cm", R_OK | W_OK) == 0;
  if (is_vague && !may_open && errno == EACCES) error_number = EACCES;
  const Fault fault = call_fault("could not open the connection manager",
                                 "rdma_create_event_channel", error_number);
  if (!is_vague || !may_open) throw Error(fault);
  throw verbs::device_names().empty() ? verbs::no_device_error() : hidden_reason_error(fault);
}

void bind_id(rdma_cm_id& id, const host::Address& address, const char* action) {
  if (rdma_bind_addr(&id, address.get()) == 0) return;
  const int error_number = errno;
  const Fault fault =
      call_fault(std::string("could not ") + action, "rdma_bind_addr", error_number);
  const bool kernel_has_bound = rdma_get_local_addr(&id)->sa_family != AF_UNSPEC;
  throw error_number == ENODEV && kernel_has_bound ? hidden_reason_error(fault) : Error(fault);
}

}  // namespace rdmascope::cm
