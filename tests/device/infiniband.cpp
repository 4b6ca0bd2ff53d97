#include "infiniband.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "gpu.h"
#include "intercept.h"
#include "journal.h"

namespace rdmascope::test_device::infiniband {
namespace {

using subnet::Port;

constexpr int kGidTableLength = 8;
constexpr uint8_t kFiftyGigabitsALane = 64;
constexpr uint8_t kPolling = 2;
constexpr uint8_t kLinkUp = 5;

struct PlayedQp {
  uint16_t key = subnet::kDefaultKey;
  /// Where each posted receive of a datagram QP takes its GRH.
  std::deque<uint8_t*> headers;
};

std::mutex played_qps_mutex;

std::map<const ibv_qp*, PlayedQp>& played_qps() {
  static auto& qps = *new std::map<const ibv_qp*, PlayedQp>;
  return qps;
}

uint16_t key_of(const ibv_qp& qp) {
  const std::lock_guard lock(played_qps_mutex);
  return played_qps()[&qp].key;
}

// An address handle belongs to no partition, so datagrams are kept apart by their Q_Keys.
uint32_t qkey_difference(const ibv_qp& qp) {
  return (key_of(qp) | subnet::kFullMember) ^ subnet::kDefaultKey;
}

ibv_gid gid_of(in_addr address) {
  ibv_gid gid{};
  gid.raw[10] = gid.raw[11] = 0xff;
  std::memcpy(&gid.raw[12], &address, sizeof address);
  return gid;
}

uint8_t index_underneath(ibv_context& context, in_addr address) {
  const ibv_gid wanted = gid_of(address);
  for (uint8_t index = 0; index < kGidTableLength; ++index) {
    ibv_gid gid{};
    REAL(ibv_query_gid)(&context, 1, index, &gid);
    if (std::memcmp(&gid, &wanted, sizeof gid) == 0) return index;
  }
  reject_setting("a partition that has no address underneath");
}

bool header_fits(const Port& own, const Port& peer, const ibv_ah_attr& address) {
  const bool is_routed = own.gid.global.subnet_prefix != peer.gid.global.subnet_prefix;
  if (address.is_global == 0) return !is_routed && !peer.requires_grh;
  return peer.has_gid(address.grh.dgid.raw) && (!is_routed || address.grh.hop_limit > 1);
}

// As on a real subnet, nothing tells a sender that its packets go nowhere.
in_addr destination_of(const Port& own, const ibv_ah_attr& address, uint16_t key) {
  for (const Port& peer : subnet::ports()) {
    if (peer.lid == address.dlid && own.reaches(peer, key) && header_fits(own, peer, address)) {
      return peer.address(key);
    }
  }
  record("nowhere", "%s to LID %d with key %#06x", own.name.c_str(), address.dlid, key);
  return own.nowhere();
}

}  // namespace

const Port* seen_by_program(const ibv_context* context) {
  return Call::made_by_program() ? subnet::port_of(context) : nullptr;
}

void describe(const Port& port, ibv_port_attr& attr) {
  attr.link_layer = IBV_LINK_LAYER_INFINIBAND;
  attr.state = static_cast<ibv_port_state>(port.state);
  attr.phys_state = port.state == IBV_PORT_DOWN ? kPolling : kLinkUp;
  attr.lid = port.lid;
  attr.sm_lid = port.state == IBV_PORT_ACTIVE ? 1 : 0;
  attr.active_speed = kFiftyGigabitsALane;
  attr.active_width = port.lanes == 4 ? 2 : 1;
  attr.gid_tbl_len = kGidTableLength;
  attr.pkey_tbl_len = static_cast<uint16_t>(port.keys.size());
  attr.port_cap_flags &= ~uint32_t{IBV_PORT_IP_BASED_GIDS};
  attr.flags = port.requires_grh ? IBV_QPF_GRH_REQUIRED : 0;
}

ibv_gid_entry gid_entry(const Port& port) {
  return {.gid = port.gid, .port_num = 1, .gid_type = IBV_GID_TYPE_IB};
}

int translate(ibv_context& context, ibv_ah_attr& address, uint16_t key) {
  const Port* own = seen_by_program(&context);
  if (own == nullptr) return 0;
  if (address.dlid == 0) return violation(EINVAL, "an InfiniBand address without a LID");
  if (address.is_global == 0 && own->requires_grh) {
    return violation(EINVAL, "an address without a GRH, which %s requires", own->name.c_str());
  }
  if (address.is_global != 0 && address.grh.sgid_index != 0) {
    return violation(EINVAL, "GID %d, which %s lacks", address.grh.sgid_index, own->name.c_str());
  }
  const ibv_gid destination = gid_of(destination_of(*own, address, key));
  address.grh = {.dgid = destination,
                 .sgid_index = index_underneath(context, own->address(key)),
                 .hop_limit = UINT8_MAX};
  address.is_global = 1;
  address.dlid = 0;
  return 0;
}

int translate(ibv_qp& qp, ibv_qp_attr& attr, int mask) {
  const Port* own = seen_by_program(qp.context);
  if (own == nullptr) return 0;
  if (mask & IBV_QP_PKEY_INDEX) {
    if (attr.pkey_index >= own->keys.size() || !own->index_of(own->keys[attr.pkey_index])) {
      return violation(EINVAL, "no partition key at index %d of %s", attr.pkey_index,
                       own->name.c_str());
    }
    const std::lock_guard lock(played_qps_mutex);
    played_qps()[&qp].key = own->keys[attr.pkey_index];
    attr.pkey_index = 0;
  }
  attr.retry_cnt = std::min<uint8_t>(attr.retry_cnt, 6);  // Soft-RoCE reads 7 as for ever.
  if (mask & IBV_QP_QKEY) attr.qkey ^= qkey_difference(qp);
  return (mask & IBV_QP_AV) ? translate(*qp.context, attr.ah_attr, key_of(qp)) : 0;
}

void forget(const ibv_qp& qp) {
  const std::lock_guard lock(played_qps_mutex);
  played_qps().erase(&qp);
}

void prepare_send(const ibv_qp& qp, ibv_send_wr& request) {
  const Port* own = subnet::port_of(qp.context);
  if (own == nullptr) return;
  if (qp.qp_type == IBV_QPT_UD) request.wr.ud.remote_qkey ^= qkey_difference(qp);
  std::this_thread::sleep_for(std::chrono::nanoseconds(own->delay_ns));
}

void note_receive(const ibv_qp& qp, const ibv_recv_wr& request) {
  if (qp.qp_type != IBV_QPT_UD || subnet::port_of(qp.context) == nullptr) return;
  const std::lock_guard lock(played_qps_mutex);
  played_qps()[&qp].headers.push_back(request.num_sge > 0 ? gpu::reach(request.sg_list->addr)
                                                          : nullptr);
}

void present(const ibv_qp& qp, ibv_wc& completion) {
  // Soft-RoCE ends the GRH's room with the IPv4 header, and that ends with the two addresses.
  constexpr size_t kSourceAt = sizeof(ibv_grh::dgid) - 2 * sizeof(in_addr);
  const Port* own = subnet::port_of(qp.context);
  if (own == nullptr || completion.opcode != IBV_WC_RECV) return;
  const std::lock_guard lock(played_qps_mutex);
  std::deque<uint8_t*>& headers = played_qps()[&qp].headers;
  if (headers.empty()) return;
  uint8_t* header = headers.front();
  headers.pop_front();
  in_addr source{};
  std::memcpy(&source, header + offsetof(ibv_grh, dgid) + kSourceAt, sizeof source);
  const Port* sender = subnet::port_at(source);
  if (sender == nullptr) return;
  completion.slid = sender->lid;
  const ibv_grh played{
      .version_tclass_flow = htonl(6U << 28), .sgid = sender->gid, .dgid = own->gid};
  std::memcpy(header, &played, sizeof played);
}

}  // namespace rdmascope::test_device::infiniband
