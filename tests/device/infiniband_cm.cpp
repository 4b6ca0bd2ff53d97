#include "infiniband_cm.h"

#include <infiniband/ib.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "intercept.h"
#include "journal.h"
#include "model_ports.h"

namespace rdmascope::test_device::infiniband_cm {
namespace {

using namespace model_ports;

// The kernel zeroes the first byte of a request's private data, and takes a request whose second
// byte starts with 4 or 6 for one over IP. Here neither byte arrives.
constexpr uint8_t kHeaderBytes = 2;

const sockaddr_ib* played_address(const sockaddr* address) {
  const bool is_played = address != nullptr && address->sa_family == AF_IB && !all().empty();
  return is_played ? reinterpret_cast<const sockaddr_ib*>(address) : nullptr;
}

const Port* port_of(const rdma_cm_id& id) { return port_at(id.route.addr.src_addr); }

int attached(rdma_cm_id& id, int result) {
  if (result == 0) attach(id);
  return result;
}

int refuse(int error) {
  errno = error;
  return -1;
}

uint64_t service_of(const sockaddr_ib& address) {
  return be64toh(address.sib_sid & address.sib_sid_mask);
}

bool names_space_of(const rdma_cm_id& id, uint64_t service) {
  const uint64_t space = service >> 16;
  return space == id.ps || (id.ps == RDMA_PS_IB && (space == RDMA_PS_TCP || space == RDMA_PS_UDP));
}

sockaddr_in ip_address(in_addr address, uint64_t service) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<uint16_t>(service)),
          .sin_addr = address};
}

template <class Predicate>
const Port* first_port(Predicate is_wanted) {
  const auto found = std::ranges::find_if(all(), is_wanted);
  return found == all().end() ? nullptr : &*found;
}

// As the kernel chooses for an id that is bound to no port.
const Port* port_toward(const sockaddr_ib& destination) {
  const auto is_usable = [&](const Port& port) {
    return is_own(port) && port.state == IBV_PORT_ACTIVE &&
           index_of(port, ntohs(destination.sib_pkey));
  };
  const Port* itself = first_port(
      [&](const Port& port) { return is_usable(port) && port.has_gid(&destination.sib_addr); });
  return itself != nullptr ? itself : first_port([&](const Port& port) {
    return is_usable(port) &&
           port.gids.front().global.subnet_prefix == destination.sib_addr.sib_subnet_prefix;
  });
}

ibv_ah_attr path_of(const rdma_cm_id& id, const Port& own, uint8_t service_level) {
  const Port* peer = port_at(id.route.addr.dst_addr);
  if (peer == nullptr) return {};
  const bool is_global = own.requires_grh || peer->requires_grh || !own.shares_subnet_with(*peer);
  return {.grh = {.dgid = peer->gids.front(), .hop_limit = UINT8_MAX},
          .dlid = peer->lid,
          .sl = service_level,
          .is_global = is_global,
          .port_num = 1};
}

}  // namespace

int bind(rdma_cm_id& id, sockaddr* address) {
  const sockaddr_ib* source = played_address(address);
  if (source == nullptr) return REAL(rdma_bind_addr)(&id, address);
  const uint64_t service = service_of(*source);
  if (service >> 16 != 0 && !names_space_of(id, service)) {
    return refuse(violation(EPROTONOSUPPORT, "bound to service %#" PRIx64 " in port space %#x",
                            service, id.ps));
  }
  sockaddr_in underneath = ip_address({INADDR_ANY}, service);
  if (!ib_addr_any(&source->sib_addr)) {
    const Port* own = first_port(
        [&](const Port& port) { return is_own(port) && port.has_gid(&source->sib_addr); });
    if (own == nullptr) return refuse(ENODEV);
    const uint16_t key = ntohs(source->sib_pkey);
    if (!index_of(*own, key)) {
      return refuse(
          violation(EINVAL, "bound with key %#06x, which %s lacks", key, own->name.c_str()));
    }
    underneath.sin_addr = address_of(*own, key);
  }
  return attached(id, REAL(rdma_bind_addr)(&id, reinterpret_cast<sockaddr*>(&underneath)));
}

int resolve(rdma_cm_id& id, sockaddr* source, sockaddr* destination, int timeout_ms) {
  const sockaddr_ib* target = played_address(destination);
  const bool is_bound = id.route.addr.src_addr.sa_family != AF_UNSPEC;
  if (target == nullptr) {
    if (port_of(id) == nullptr)
      return REAL(rdma_resolve_addr)(&id, source, destination, timeout_ms);
    return refuse(violation(EINVAL, "an IP address as the destination of a GID"));
  }
  if (source != nullptr && source->sa_family != AF_IB) {
    return refuse(violation(EINVAL, "a GID as the destination of an IP address"));
  }
  const uint64_t service = be64toh(target->sib_sid);
  if (!names_space_of(id, service)) {
    return refuse(
        violation(EINVAL, "dialled service %#" PRIx64 " in port space %#x", service, id.ps));
  }
  if (source != nullptr && !is_bound && bind(id, source) != 0) return -1;
  const Port* bound = port_of(id);
  const Port* own = bound != nullptr ? bound : port_toward(*target);
  if (own == nullptr) return refuse(ENODEV);
  const uint16_t key = key_at(*own, bound != nullptr ? id.route.addr.src_sin.sin_addr
                                                     : address_of(*own, ntohs(target->sib_pkey)));
  const Port* peer = first_port([&](const Port& port) {
    return port.has_gid(&target->sib_addr) && reaches(*own, port, key);
  });
  sockaddr_in from = ip_address(address_of(*own, key), 0);
  sockaddr_in to = ip_address(peer != nullptr ? address_of(*peer, key) : nowhere(), service);
  return attached(id, REAL(rdma_resolve_addr)(&id, reinterpret_cast<sockaddr*>(&from),
                                              reinterpret_cast<sockaddr*>(&to), timeout_ms));
}

int more_private_bytes(const rdma_cm_id& id) { return port_of(id) != nullptr ? kHeaderBytes : 0; }

int connect(rdma_cm_id& id, rdma_conn_param* parameters) {
  if (port_of(id) == nullptr || parameters == nullptr) return REAL(rdma_connect)(&id, parameters);
  const auto* data = static_cast<const uint8_t*>(parameters->private_data);
  const uint8_t header = std::min(parameters->private_data_len, kHeaderBytes);
  if (std::any_of(data, data + header, [](uint8_t byte) { return byte != 0; })) {
    return refuse(
        violation(EINVAL, "private data in the two bytes that the kernel reads as a header"));
  }
  rdma_conn_param shortened = *parameters;
  shortened.private_data = data + header;
  shortened.private_data_len -= header;
  return REAL(rdma_connect)(&id, &shortened);
}

void present(rdma_cm_event& event) {
  const Port* own = port_of(*event.id);
  if (own == nullptr) return;
  attach(*event.id);
  if (event.event == RDMA_CM_EVENT_ROUTE_RESOLVED &&
      port_at(event.id->route.addr.dst_addr) == nullptr) {
    event.event = RDMA_CM_EVENT_ROUTE_ERROR;
    event.status = -EINVAL;  // the subnet administrator has no such path
  } else if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    // librdmacm keeps it in a buffer of 256 bytes, in the event.
    auto* data = static_cast<uint8_t*>(const_cast<void*>(event.param.conn.private_data));
    std::memmove(data + kHeaderBytes, data, event.param.conn.private_data_len);
    std::memset(data, 0, kHeaderBytes);
    event.param.conn.private_data_len += kHeaderBytes;
    event.id->route.addr.dst_sin.sin_port = 0;  // only the header for IP carries it
  } else if (event.event == RDMA_CM_EVENT_ESTABLISHED && event.id->qp_type == IBV_QPT_UD) {
    event.param.ud.ah_attr = path_of(*event.id, *own, event.param.ud.ah_attr.sl);
  }
}

void present(const rdma_cm_id& id, ibv_qp_attr& attr, int mask) {
  const Port* own = port_of(id);
  if (own == nullptr) return;
  if (mask & IBV_QP_PKEY_INDEX) {
    attr.pkey_index = index_of(*own, key_at(*own, id.route.addr.src_sin.sin_addr)).value_or(0);
  }
  if (mask & IBV_QP_AV) attr.ah_attr = path_of(id, *own, attr.ah_attr.sl);
}

}  // namespace rdmascope::test_device::infiniband_cm
