#include "stand_ins.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "journal.h"
#include "ledger.h"

namespace rdmascope::test_device {
namespace {

constexpr uint32_t kMostWqRequests = 32768;
constexpr uint32_t kMostWqRanges = 32;
constexpr uint32_t kLogLargestTable = 11;

std::nullptr_t refuse(const char* call, const char* reason) {
  violation(EINVAL, "%s: %s", call, reason);
  return nullptr;
}

template <class Object>
int destroy_stand_in(Object* object, std::string_view kind) {
  return ledger::destroy(object, kind, [&] {
    delete object;
    return 0;
  });
}

ibv_xrcd* open_xrcd(ibv_context* context, ibv_xrcd_init_attr* attr) {
  constexpr const char* kCall = "ibv_open_xrcd";
  return intercept(kCall, [&]() -> ibv_xrcd* {
    if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)) {
      return refuse(kCall, "comp_mask must name the fd and the flags");
    }
    if (attr->oflags & ~(O_CREAT | O_EXCL)) return refuse(kCall, "unknown flags");
    if (attr->fd == -1 ? attr->oflags != O_CREAT : fcntl(attr->fd, F_GETFD) < 0) {
      return refuse(kCall, "needs an open file, or -1 with O_CREAT alone");
    }
    if (!has_room_for("xrcd")) return nullptr;
    auto* xrcd = new ibv_xrcd{context};
    ledger::add(xrcd, {"xrcd", {context}, new_stand_in_handle()});
    return xrcd;
  });
}

int close_xrcd(ibv_xrcd* xrcd) {
  return intercept("ibv_close_xrcd", [&] { return destroy_stand_in(xrcd, "xrcd"); });
}

ibv_wq* create_wq(ibv_context* context, ibv_wq_init_attr* attr) {
  constexpr const char* kCall = "ibv_create_wq";
  return intercept(kCall, [&]() -> ibv_wq* {
    if (attr->wq_type != IBV_WQT_RQ) return refuse(kCall, "the type must be IBV_WQT_RQ");
    if (attr->comp_mask >= IBV_WQ_INIT_ATTR_RESERVED) return refuse(kCall, "unknown comp_mask");
    if (!ledger::is_live(attr->pd, "pd") || attr->pd->context != context ||
        !ledger::is_live(attr->cq, "cq") || attr->cq->context != context) {
      return refuse(kCall, "needs a live PD and CQ of the same context");
    }
    if (attr->max_wr == 0 || attr->max_wr > kMostWqRequests || attr->max_sge == 0 ||
        attr->max_sge > kMostWqRanges) {
      return refuse(kCall, "max_wr or max_sge is out of range");
    }
    if (!has_room_for("wq")) return nullptr;
    auto* wq = new ibv_wq{};
    wq->context = context;
    wq->pd = attr->pd;
    wq->cq = attr->cq;
    wq->wq_num = wq->handle = new_stand_in_handle();
    ledger::add(wq, {"wq", {context, wq->pd, wq->cq}, wq->handle});
    return wq;
  });
}

int destroy_wq(ibv_wq* wq) {
  return intercept("ibv_destroy_wq", [&] { return destroy_stand_in(wq, "wq"); });
}

ibv_rwq_ind_table* create_table(ibv_context* context, ibv_rwq_ind_table_init_attr* attr) {
  constexpr const char* kCall = "ibv_create_rwq_ind_table";
  return intercept(kCall, [&]() -> ibv_rwq_ind_table* {
    if (attr->comp_mask != 0) return refuse(kCall, "unknown comp_mask");
    if (attr->log_ind_tbl_size > kLogLargestTable) return refuse(kCall, "the table is too large");
    ledger::Entry entry{"rqit", {context}, new_stand_in_handle()};
    for (uint32_t i = 0; i < 1U << attr->log_ind_tbl_size; ++i) {
      const ibv_wq* wq = attr->ind_tbl[i];
      if (!ledger::is_live(wq, "wq") || wq->context != context) {
        return refuse(kCall, "every entry must be a live WQ of the same context");
      }
      entry.parents.push_back(wq);
    }
    if (!has_room_for("rqit")) return nullptr;
    const auto handle = static_cast<int>(*entry.handle);
    auto* table = new ibv_rwq_ind_table{context, handle, handle, 0};
    ledger::add(table, std::move(entry));
    return table;
  });
}

int destroy_table(ibv_rwq_ind_table* table) {
  return intercept("ibv_destroy_rwq_ind_table", [&] { return destroy_stand_in(table, "rqit"); });
}

size_t size_of_specification(uint32_t type) {
  switch (type) {
    case IBV_FLOW_SPEC_ETH: return sizeof(ibv_flow_spec_eth);
    case IBV_FLOW_SPEC_IPV4: return sizeof(ibv_flow_spec_ipv4);
    case IBV_FLOW_SPEC_IPV6: return sizeof(ibv_flow_spec_ipv6);
    case IBV_FLOW_SPEC_TCP:
    case IBV_FLOW_SPEC_UDP: return sizeof(ibv_flow_spec_tcp_udp);
    default: return 0;
  }
}

/// The specifications follow the attributes, each with its own size.
bool specifications_add_up(const ibv_flow_attr& attr) {
  size_t offset = sizeof attr;
  for (int i = 0; i < attr.num_of_specs; ++i) {
    struct {
      uint32_t type;
      uint16_t size;
    } header;
    if (offset + sizeof header > attr.size) return false;
    std::memcpy(&header, reinterpret_cast<const char*>(&attr) + offset, sizeof header);
    if (header.size == 0 || header.size != size_of_specification(header.type)) return false;
    offset += header.size;
  }
  return offset == attr.size;
}

ibv_flow* create_flow(ibv_qp* qp, ibv_flow_attr* attr) {
  constexpr const char* kCall = "ibv_create_flow";
  return intercept(kCall, [&]() -> ibv_flow* {
    if (!may_use_raw_packets()) {
      errno = EPERM;
      return nullptr;
    }
    if (!ledger::is_live(qp, "qp") ||
        (qp->qp_type != IBV_QPT_RAW_PACKET && qp->qp_type != IBV_QPT_UD)) {
      return refuse(kCall, "needs a live raw-packet or UD QP");
    }
    if (qp->state == IBV_QPS_RESET) return refuse(kCall, "the QP is bound to no port yet");
    if (attr->comp_mask != 0) return refuse(kCall, "unknown comp_mask");
    if (attr->port != 1) return refuse(kCall, "no such port");
    if ((attr->type == IBV_FLOW_ATTR_NORMAL) != (attr->num_of_specs > 0)) {
      return refuse(kCall, "normal rules, and only they, have specifications");
    }
    if (!specifications_add_up(*attr)) return refuse(kCall, "the sizes do not add up");
    if (!has_room_for("flow")) return nullptr;
    auto* flow = new ibv_flow{0, qp->context, new_stand_in_handle()};
    ledger::add(flow, {"flow", {qp->context, qp}, flow->handle});
    return flow;
  });
}

int destroy_flow(ibv_flow* flow) {
  return intercept("ibv_destroy_flow", [&] { return destroy_stand_in(flow, "flow"); });
}

}  // namespace

void install_stand_ins(verbs_context& entry_points) {
  entry_points.open_xrcd = open_xrcd;
  entry_points.close_xrcd = close_xrcd;
  entry_points.create_wq = create_wq;
  entry_points.destroy_wq = destroy_wq;
  entry_points.create_rwq_ind_table = create_table;
  entry_points.destroy_rwq_ind_table = destroy_table;
  entry_points.ibv_create_flow = create_flow;
  entry_points.ibv_destroy_flow = destroy_flow;
}

void advertise_stand_ins(ibv_device_attr_ex& attr) {
  const auto most = static_cast<uint32_t>(std::min<uint64_t>(settings().max_objects, 1 << 23));
  attr.max_wq_type_rq = most;
  attr.rss_caps.supported_qpts = 1 << IBV_QPT_RAW_PACKET;
  attr.rss_caps.max_rwq_indirection_tables = most;
  attr.rss_caps.max_rwq_indirection_table_size = 1 << kLogLargestTable;
}

bool may_use_raw_packets() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
  return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & (1U << CAP_NET_RAW));
}

int modify_raw_qp(ibv_qp& qp, const ibv_qp_attr& attr, int mask) {
  const bool to_init = attr.qp_state == IBV_QPS_INIT;
  if (mask != (to_init ? IBV_QP_STATE | IBV_QP_PORT : IBV_QP_STATE)) {
    return violation(EINVAL, "ibv_modify_qp: a raw-packet QP takes a state, and a port for INIT");
  }
  if (to_init && attr.port_num != 1) return violation(EINVAL, "ibv_modify_qp: no such port");
  if (attr.qp_state <= IBV_QPS_RTS && attr.qp_state > qp.state + 1) {
    return violation(EINVAL, "ibv_modify_qp: a state was skipped");
  }
  qp.state = attr.qp_state;
  return 0;
}

uint32_t new_stand_in_handle() {
  static std::atomic<uint32_t> next = kFirstStandInHandle;
  return next++;
}

bool has_room_for(std::string_view kind) {
  if (ledger::population(kind) < settings().max_objects) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace rdmascope::test_device
