#include "efa.h"

#include <infiniband/efadv.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "../adapter/port.h"
#include "intercept.h"
#include "journal.h"
#include "queues.h"
#include "settings.h"
#include "work.h"

namespace rdmascope::test_device::efa {
namespace {

constexpr uint32_t kLargestSend = 8928;
constexpr uint32_t kLargestReadOrWrite = 1 << 20;
constexpr uint32_t kWrites = 1U << 3;

struct Srd {
  uint32_t qkey = 0;
  uint32_t peer = 0;
  const ibv_ah* ah = nullptr;
  /// The test device's own functions, which the checks here go on to.
  ibv_qp_ex plain{};
  bool is_send = false;
  bool lacks_address = false;
};

thread_local bool makes_srd = false;
std::mutex srds_mutex;

std::map<const void*, Srd>& srds() {
  static auto& all = *new std::map<const void*, Srd>;
  return all;
}

std::map<const ibv_ah*, ibv_ah_attr>& addresses() {
  static auto& all = *new std::map<const ibv_ah*, ibv_ah_attr>;
  return all;
}

Srd& srd_of(const void* qp) {
  const std::lock_guard lock(srds_mutex);
  return srds()[qp];
}

uint32_t abilities() {
  const bool lacks_writes = std::ranges::count(words_of("TEST_DEVICE_EFA_LACKS"), "write") > 0;
  return EFADV_DEVICE_ATTR_CAPS_RDMA_READ | EFADV_DEVICE_ATTR_CAPS_RNR_RETRY |
         (lacks_writes ? 0 : kWrites);
}

int join_underneath(ibv_qp& qp) {
  ibv_qp_attr attr{
      .path_mtu = IBV_MTU_4096,
      .dest_qp_num = adapter::kAnyPeer,
      .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
      .ah_attr = {.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1},
      .max_rd_atomic = 16,
      .max_dest_rd_atomic = 16,
      .min_rnr_timer = 1,
      .port_num = 1,
      .timeout = 16,
      .retry_cnt = 6,
      .rnr_retry = 7};
  REAL(ibv_query_gid)(qp.context, 1, 1, &attr.ah_attr.grh.dgid);
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>{IBV_QPS_INIT,
                                     IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC}}) {
    attr.qp_state = state;
    if (const int error = modify_underneath(qp, attr, IBV_QP_STATE | mask)) return error;
    work::note_modified(qp, attr, IBV_QP_STATE | mask);
  }
  return 0;
}

// The RC QP underneath has one peer at a time.
void aim_underneath(ibv_qp& qp, const ibv_ah& ah, uint32_t peer) {
  Srd& srd = srd_of(&qp);
  if (std::pair(std::exchange(srd.ah, &ah), std::exchange(srd.peer, peer)) == std::pair(&ah, peer))
    return;
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .dest_qp_num = peer};
  {
    const std::lock_guard lock(srds_mutex);
    attr.ah_attr = addresses().at(&ah);
  }
  modify_underneath(qp, attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN);
}

Srd& begin_srd_request(ibv_qp_ex* qp, bool is_send) {
  Srd& srd = srd_of(qp);
  if (srd.lacks_address) violation(EINVAL, "an SRD request without an address");
  srd.is_send = is_send;
  srd.lacks_address = true;
  return srd;
}

void check_requests(ibv_qp_ex& target) {
  srd_of(&target) = {.plain = target};
  target.wr_send = [](ibv_qp_ex* qp) { begin_srd_request(qp, true).plain.wr_send(qp); };
  target.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    begin_srd_request(qp, true).plain.wr_send_imm(qp, immediate);
  };
  target.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    begin_srd_request(qp, false).plain.wr_rdma_read(qp, key, address);
  };
  target.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    begin_srd_request(qp, false).plain.wr_rdma_write(qp, key, address);
  };
  target.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, __be32 immediate) {
    begin_srd_request(qp, false).plain.wr_rdma_write_imm(qp, key, address, immediate);
  };
  target.wr_set_sge = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t length) {
    if (length > (srd_of(qp).is_send ? kLargestSend : kLargestReadOrWrite)) {
      violation(EINVAL, "%u bytes are more than an SRD request of this kind takes", length);
    }
    srd_of(qp).plain.wr_set_sge(qp, key, address, length);
  };
  target.wr_set_inline_data = [](ibv_qp_ex* qp, void* address, size_t length) {
    if (!srd_of(qp).is_send) violation(EINVAL, "EFA takes only a SEND inline");
    srd_of(qp).plain.wr_set_inline_data(qp, address, length);
  };
  target.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t qp_number, uint32_t qkey) {
    Srd& srd = srd_of(qp);
    srd.lacks_address = ah == nullptr || qkey != srd.qkey;
    if (ah != nullptr) aim_underneath(qp->qp_base, *ah, qp_number);
  };
  target.wr_complete = [](ibv_qp_ex* qp) {
    Srd& srd = srd_of(qp);
    if (srd.lacks_address) violation(EINVAL, "an SRD request without its peer's address");
    return srd.plain.wr_complete(qp);
  };
}

}  // namespace

bool is_making_srd() { return makes_srd; }

bool is_srd(const ibv_qp& qp) {
  const std::lock_guard lock(srds_mutex);
  return srds().contains(&qp);
}

void forget(const ibv_qp& qp) {
  const std::lock_guard lock(srds_mutex);
  srds().erase(&qp);
}

int modify_srd(ibv_qp& qp, const ibv_qp_attr& attr, int mask) {
  int needed = IBV_QP_STATE;
  if (attr.qp_state == IBV_QPS_INIT) needed |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  if (attr.qp_state == IBV_QPS_RTS) needed |= IBV_QP_SQ_PSN | (mask & IBV_QP_RNR_RETRY);
  if (mask != needed)
    return violation(EINVAL, "SRD takes the mask %#x here, not %#x", needed, mask);
  Srd& srd = srd_of(&qp);
  if (attr.qp_state == IBV_QPS_INIT) srd.qkey = attr.qkey;
  // At once, since receives may be posted from now on.
  return attr.qp_state == IBV_QPS_INIT ? join_underneath(qp) : 0;
}

void note_address(const ibv_ah* ah, const ibv_ah_attr& attr) {
  const std::lock_guard lock(srds_mutex);
  addresses()[ah] = attr;
}

INTERPOSE int efadv_query_device(ibv_context* /*context*/, efadv_device_attr* attr,
                                 uint32_t /*size*/) {
  return intercept(__func__, [&] {
    *attr = {.device_caps = abilities(), .max_rdma_size = kLargestReadOrWrite};
    return settings().efa ? 0 : EOPNOTSUPP;
  });
}

INTERPOSE ibv_qp* efadv_create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr,
                                     efadv_qp_init_attr* own, uint32_t /*size*/) {
  const bool writes = (attr->send_ops_flags &
                       (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)) != 0;
  if (!settings().efa || attr->qp_type != IBV_QPT_DRIVER || attr->srq != nullptr ||
      own->driver_qp_type != EFADV_QP_DRIVER_TYPE_SRD || (writes && (abilities() & kWrites) == 0)) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  ibv_qp_init_attr_ex underneath = *attr;
  underneath.qp_type = IBV_QPT_RC;
  makes_srd = true;
  ibv_qp* qp = ibv_create_qp_ex(context, &underneath);
  makes_srd = false;
  if (qp == nullptr) return nullptr;
  check_requests(*reinterpret_cast<ibv_qp_ex*>(qp));
  return qp;
}

}  // namespace rdmascope::test_device::efa
