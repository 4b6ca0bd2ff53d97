#pragma once

#include <rdma/rdma_cma.h>

#include "host/address.h"
#include "verbs/handles.h"

namespace rdmascope::cm {

using EventChannel = Handle<rdma_event_channel, rdma_destroy_event_channel>;
using Id = Handle<rdma_cm_id, rdma_destroy_id>;

EventChannel create_event_channel();

inline Id create_id(rdma_event_channel& channel, rdma_port_space space = RDMA_PS_TCP) {
  rdma_cm_id* id = nullptr;
  verbs::require(rdma_create_id(&channel, &id, nullptr, space), "create a CM id", "rdma_create_id");
  return Id(id);
}

/// For an id that may be its device's first, with which librdmacm opens that device.
void bind_id(rdma_cm_id& id, const host::Address& address, const char* action,
             CallKind kind = CallKind::other);

/// An id's context holds its connection's slot, plus one so that a listener's null names none.
inline void* context_for(size_t slot) { return reinterpret_cast<void*>(slot + 1); }

}  // namespace rdmascope::cm
