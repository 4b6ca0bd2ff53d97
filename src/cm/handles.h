#pragma once

#include <rdma/rdma_cma.h>

#include "diagnosis/explain.h"
#include "host/address.h"
#include "verbs/device.h"

namespace rdmascope::cm {

using EventChannel = Handle<rdma_event_channel, rdma_destroy_event_channel>;
using Id = Handle<rdma_cm_id, rdma_destroy_id>;

inline bool is_iwarp(const ibv_context& device) {
  return device.device->transport_type == IBV_TRANSPORT_IWARP;
}

/// rdma_cm chooses a port without asking TCP, whose ports Soft-iWARP uses. So one that it chose
/// may be taken, and then another is tried, up to this many in all.
constexpr int kPortTries = 16;

inline bool is_tcp_port_taken(const rdma_cm_id& id, int error_number) {
  return (error_number == EADDRINUSE || error_number == EADDRNOTAVAIL) && id.verbs != nullptr &&
         is_iwarp(*id.verbs);
}

inline EventChannel create_event_channel() {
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

inline Id create_id(rdma_event_channel& channel, rdma_port_space space = RDMA_PS_TCP) {
  rdma_cm_id* id = nullptr;
  verbs::require(rdma_create_id(&channel, &id, nullptr, space), "create a CM id", "rdma_create_id");
  return Id(id);
}

/// For an id that may be its device's first, with which librdmacm opens that device.
inline void bind_id(rdma_cm_id& id, const host::Address& address, const char* action,
                    CallKind kind = CallKind::other) {
  if (rdma_bind_addr(&id, address.get()) == 0) return;
  const int error_number = errno;
  // If the kernel has bound the id, what failed is librdmacm's opening of the device.
  if (error_number == ENODEV && rdma_get_local_addr(&id)->sa_family != AF_UNSPEC)
    kind = CallKind::opens_cm;
  throw call_error(std::string("could not ") + action, {"rdma_bind_addr", kind}, error_number);
}

/// A request over AF_IB has no header of rdma_cm's, yet the kernel zeroes the first byte of its
/// private data, and reads an IP version from the second. So that data starts with as many zeros.
constexpr uint8_t kGidRequestPadding = 2;

/// What both ends of a connection over AF_IB can call it in a trace. Others go by the client's
/// port, which such a request does not carry.
inline uint16_t trace_name_of(const rdma_conn_param& request) {
  return static_cast<uint16_t>(request.qp_num % UINT16_MAX + 1);
}

/// An id's context holds its connection's slot, plus one so that a listener's null names none.
inline void* context_for(size_t slot) { return reinterpret_cast<void*>(slot + 1); }

}  // namespace rdmascope::cm
