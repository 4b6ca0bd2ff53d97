#include "cm/handles.h"

#include "diagnosis/explain.h"
#include "verbs/device.h"

namespace rdmascope::cm {

EventChannel create_event_channel() {
  if (rdma_event_channel* channel = rdma_create_event_channel()) return EventChannel(channel);
  int error_number = errno;
  if (error_number == ENODEV || error_number == ENOENT) {  // librdmacm's words for any trouble
    const int node_error = diagnosis::cm_node_error();
    if (node_error == 0 && verbs::device_names().empty()) throw verbs::no_device_error();
    if (node_error == EACCES) error_number = EACCES;
  }
  throw call_error("could not open the connection manager", calls::kCreateEventChannel,
                   error_number);
}

void bind_id(rdma_cm_id& id, const host::Address& address, const char* action, CallKind kind) {
  if (rdma_bind_addr(&id, address.get()) == 0) return;
  const int error_number = errno;
  // If the kernel has bound the id, what failed is librdmacm's opening of the device.
  if (error_number == ENODEV && rdma_get_local_addr(&id)->sa_family != AF_UNSPEC)
    kind = CallKind::opens_cm;
  throw call_error(std::string("could not ") + action, {"rdma_bind_addr", kind}, error_number);
}

}  // namespace rdmascope::cm
