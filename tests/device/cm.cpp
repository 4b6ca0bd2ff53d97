// The calls of librdmacm, but for those that deal in events.

#include <rdma/rdma_cma.h>

#include "cm_events.h"
#include "infiniband_cm.h"
#include "journal.h"
#include "ledger.h"

namespace rdmascope::test_device {
namespace {

constexpr int kConnectDataBytes = 56;
constexpr int kAcceptDataBytes = 196;
constexpr int kRejectDataBytes = 148;
constexpr int kDatagramConnectDataBytes = 180;
constexpr int kDatagramReplyDataBytes = 136;

bool private_data_fits(const char* call, int bytes, int most) {
  if (!settings().strict || bytes <= most) return true;
  violation(EINVAL, "%s with %d bytes of private data, but %d fit", call, bytes, most);
  return false;
}

bool parameters_fit(const char* call, const rdma_conn_param* parameters, int most_bytes) {
  if (!settings().strict || parameters == nullptr) return true;
  for (const int depth : {parameters->initiator_depth, parameters->responder_resources}) {
    if (depth != RDMA_MAX_INIT_DEPTH && depth > settings().own_read_depth()) {
      violation(EINVAL, "%s with READ depth %d, but the device allows %d", call, depth,
                settings().own_read_depth());
      return false;
    }
  }
  return private_data_fits(call, parameters->private_data_len, most_bytes);
}

void trace_qp_number(const rdma_conn_param* parameters) {
  if (settings().trace && parameters != nullptr) record("qp-number", "%u", parameters->qp_num);
}

bool is_datagram(const rdma_cm_id* id) { return id->ps == RDMA_PS_UDP; }

}  // namespace

INTERPOSE rdma_event_channel* rdma_create_event_channel() {
  return intercept(__func__, [&] {
    return ledger::created(REAL(rdma_create_event_channel)(),
                           [](rdma_event_channel&) { return ledger::Entry{"event channel"}; });
  });
}

INTERPOSE void rdma_destroy_event_channel(rdma_event_channel* channel) {
  intercept(__func__, [&] {
    ledger::destroy(channel, "event channel", [&] {
      REAL(rdma_destroy_event_channel)(channel);
      return 0;
    });
  });
}

INTERPOSE int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* user_data,
                             rdma_port_space space) {
  return intercept_posix(__func__, [&] {
    const int result = REAL(rdma_create_id)(channel, id, user_data, space);
    if (result == 0) add_id(*id, channel);
    return result;
  });
}

INTERPOSE int rdma_destroy_id(rdma_cm_id* id) {
  return intercept_posix(__func__, [&] {
    if (!events_are_acknowledged("rdma_destroy_id", id)) return -1;
    remove_id(id);
    return REAL(rdma_destroy_id)(id);
  });
}

INTERPOSE int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  return intercept_posix(__func__, [&] {
    if (!events_are_acknowledged("rdma_migrate_id", id)) return -1;
    const int result = REAL(rdma_migrate_id)(id, channel);
    if (result == 0) add_id(id, channel);
    return result;
  });
}

INTERPOSE int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                               rdma_addrinfo** found) {
  return intercept_posix(__func__,
                         [&] { return REAL(rdma_getaddrinfo)(node, service, hints, found); });
}

INTERPOSE ibv_context** rdma_get_devices(int* count) {
  return intercept(__func__, [&] { return REAL(rdma_get_devices)(count); });
}

INTERPOSE int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, size_t size) {
  return intercept_posix(__func__,
                         [&] { return REAL(rdma_set_option)(id, level, name, value, size); });
}

INTERPOSE int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  return intercept_posix(__func__, [&] { return infiniband_cm::bind(*id, address); });
}

INTERPOSE int rdma_listen(rdma_cm_id* id, int backlog) {
  return intercept_posix(__func__, [&] { return REAL(rdma_listen)(id, backlog); });
}

INTERPOSE int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* destination,
                                int timeout_ms) {
  return intercept_posix(
      __func__, [&] { return infiniband_cm::resolve(*id, source, destination, timeout_ms); });
}

INTERPOSE int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) {
  return intercept_posix(__func__, [&] { return REAL(rdma_resolve_route)(id, timeout_ms); });
}

INTERPOSE int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* attr) {
  return intercept_posix(__func__, [&] { return REAL(rdma_create_qp)(id, pd, attr); });
}

INTERPOSE int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* attr) {
  return intercept_posix("rdma_create_qp", [&] { return REAL(rdma_create_qp_ex)(id, attr); });
}

INTERPOSE void rdma_destroy_qp(rdma_cm_id* id) {
  intercept(__func__, [&] { REAL(rdma_destroy_qp)(id); });
}

INTERPOSE int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attr, int* mask) {
  return intercept_posix(__func__, [&] {
    const int result = REAL(rdma_init_qp_attr)(id, attr, mask);
    if (result == 0) infiniband_cm::present(*id, *attr, *mask);
    return result;
  });
}

INTERPOSE int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters) {
  return intercept_posix(__func__, [&] {
    const int most = (is_datagram(id) ? kDatagramConnectDataBytes : kConnectDataBytes) +
                     infiniband_cm::more_private_bytes(*id);
    if (!parameters_fit("rdma_connect", parameters, most)) return -1;
    trace_qp_number(parameters);
    return infiniband_cm::connect(*id, parameters);
  });
}

INTERPOSE int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters) {
  static Site& site = Site::named("rdma_accept", "call");
  const Call call(site);
  if (call.fails()) return -1;
  if (asks_for(call.fault(), Action::swallow)) return 0;
  if (asks_for(call.fault(), Action::reject)) return REAL(rdma_reject)(id, nullptr, 0);
  const int most = is_datagram(id) ? kDatagramReplyDataBytes : kAcceptDataBytes;
  if (!parameters_fit("rdma_accept", parameters, most)) return -1;
  trace_qp_number(parameters);
  return REAL(rdma_accept)(id, parameters);
}

INTERPOSE int rdma_reject(rdma_cm_id* id, const void* data, uint8_t bytes) {
  return intercept_posix(__func__, [&] {
    const int most = is_datagram(id) ? kDatagramReplyDataBytes : kRejectDataBytes;
    return private_data_fits("rdma_reject", bytes, most) ? REAL(rdma_reject)(id, data, bytes) : -1;
  });
}

INTERPOSE int rdma_establish(rdma_cm_id* id) {
  return intercept_posix(__func__, [&] { return REAL(rdma_establish)(id); });
}

INTERPOSE int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return intercept_posix(__func__, [&] { return REAL(rdma_notify)(id, event); });
}

INTERPOSE int rdma_disconnect(rdma_cm_id* id) {
  return intercept_posix(__func__, [&] { return REAL(rdma_disconnect)(id); });
}

}  // namespace rdmascope::test_device
