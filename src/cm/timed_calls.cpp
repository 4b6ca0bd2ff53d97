#include "cm/timed_calls.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>
#include <thread>

#include "base/error.h"
#include "verbs/newer_calls.h"
#include "verbs/port.h"
#include "verbs/queue_pair.h"

namespace rdmascope::cm {
namespace {

// An abstract socket's name is unique, needs no file, and is freed however its owner ends.
Descriptor try_claim(uint32_t first) {
  Descriptor claim(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!claim) throw call_error("could not claim QP numbers", "socket");
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format_to(&name.sun_path[1], "rdmascope-qp-numbers-{:x}", first);
  if (bind(claim.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) claim.reset();
  return claim;
}

constexpr int kReliableOnly = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT |
                              IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

void set_byte_option(rdma_cm_id& id, int name, std::optional<uint8_t> value, const char* action) {
  if (value)
    verbs::require(rdma_set_option(&id, RDMA_OPTION_ID, name, &*value, 1), action,
                   "rdma_set_option");
}

// The CM has no attributes for these two states of a datagram QP.
void start_datagram_qp(ibv_qp& qp) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR};
  verbs::require(ibv_modify_qp(&qp, &attributes, IBV_QP_STATE), "move a QP to RTR",
                 "ibv_modify_qp");
  attributes.qp_state = IBV_QPS_RTS;
  verbs::require(ibv_modify_qp(&qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN), "move a QP to RTS",
                 "ibv_modify_qp");
}

[[gnu::noinline]] void require_gid(const ibv_ah_attr& path, std::optional<uint8_t> required) {
  if (!required || path.is_global == 0 || path.grh.sgid_index == *required) return;
  throw unsupported_error(
      fmt::format("rdma_cm uses GID {}, not --gid-index {}", path.grh.sgid_index, *required),
      "the CM chooses the RoCE version for an address itself",
      "leave --gid-index out, or set the version with cma_roce_mode");
}

[[gnu::noinline]] void offer_ece(const Connection& connection) {
  const auto [vendor, options] = verbs::ece_of(*connection.qp);
  ibv_ece own{vendor, options};
  if (options != 0 && verbs::newer::kSetLocalEce)
    verbs::require(verbs::newer::kSetLocalEce(connection.id.get(), &own), "offer ECE",
                   "rdma_set_local_ece");
}

[[gnu::noinline]] void adopt_peers_ece(const Connection& connection) {
  ibv_ece peers{};
  if (verbs::newer::kGetRemoteEce) verbs::newer::kGetRemoteEce(connection.id.get(), &peers);
  verbs::adopt_ece(*connection.qp, {peers.vendor_id, peers.options});
}

[[noreturn, gnu::noinline]] void refuse_without_qp() {
  throw unsupported_error("iWARP cannot connect without a QP",
                          "its connection manager moves the QP itself", "use real QPs");
}

}  // namespace

QpNumbers::QpNumbers(size_t count) {
  constexpr uint32_t kLowest = 1U << 23;
  constexpr uint32_t kBlocks = kLowest / kBlockSize - 1;  // the last has the multicast number
  // Other network namespaces cannot see the claims; a random start makes a clash with them rare.
  const uint32_t start = std::random_device()() % kBlocks;
  for (uint32_t tried = 0; blocks_.size() * kBlockSize < count; ++tried) {
    if (tried == kBlocks) {
      throw Error({.message = "could not claim QP numbers",
                   .cause = "other runs on this host hold all of the made-up ones",
                   .remedy = "wait for them to end, or use --qp real"});
    }
    const uint32_t first = kLowest + (start + tried) % kBlocks * kBlockSize;
    if (Descriptor claim = try_claim(first)) blocks_.push_back({first, std::move(claim)});
  }
}

TimedCalls::TimedCalls(const LinkSettings& settings, QpSupplier& supplier, size_t capacity,
                       StepRecorder& recorder, const Stop& stop)
    : settings_(settings),
      supplier_(supplier),
      recorder_(recorder),
      stop_(stop),
      numbers_(settings.qp == QpMode::real || settings.first_qp_number ? 0 : capacity) {
  verbs::newer::kEstablish.require("connecting through rdma_cm");  // It came with kInitQpAttr.
}

void TimedCalls::prepare(ibv_context& device) {
  if (prepared_ == &device) return;
  retries_ = settings_.path.retry_count.value_or(verbs::provider_of(device).retries);
  if (settings_.qp == QpMode::real) {
    if (!offset_cover_) offset_cover_ = verbs::cover_bad_queue_offset(device);
    supplier_.prepare(device);
  }
  prepared_ = &device;
}

void TimedCalls::set_options(rdma_cm_id& id) const {
  set_byte_option(id, RDMA_OPTION_ID_TOS, settings_.path.tos, "set --tos");
  if (!is_datagram())
    set_byte_option(id, RDMA_OPTION_ID_ACK_TIMEOUT, settings_.path.ack_timeout,
                    "set --ack-timeout");
}

void TimedCalls::mimic(Step step, const Connection& connection) {
  if (settings_.qp != QpMode::mimic) return;
  recorder_.time(step, connection.serial, "", [&] {
    // Stop's wait may end a thousandth late, where a plain sleep is exact.
    const Deadline end = Deadline::after(settings_.mimic_delay);
    while (end.remaining() > 100ms && !stop_.requested()) std::this_thread::sleep_for(50ms);
    stop_.check();
    std::this_thread::sleep_until(end.moment());
    return 0;
  });
}

void TimedCalls::create_qp(Connection& connection) {
  // A made-up number might there name another program's QP.
  if (settings_.qp != QpMode::real && is_iwarp(*connection.id->verbs)) refuse_without_qp();
  mimic(Step::create_qp, connection);
  prepare(*connection.id->verbs);
  if (settings_.qp == QpMode::real) {
    recorder_.time(Step::create_qp, connection.serial, calls::kCreateQp, [&] {
      connection.qp = supplier_.create(connection.slot, *connection.id);
      return connection.qp == nullptr ? -1 : 0;
    });
  }
  connection.has_qp = settings_.qp != QpMode::none;
}

void TimedCalls::adjust(ibv_qp_attr& attributes, int& mask, const ibv_qp& qp,
                        uint8_t read_depth) const {
  const verbs::PathOptions& path = settings_.path;
  // Before it has connected, the CM grants no access at all.
  attributes.qp_access_flags = settings_.remote_access;
  attributes.pkey_index = path.pkey_index.value_or(attributes.pkey_index);
  attributes.ah_attr.sl = path.sl.value_or(attributes.ah_attr.sl);
  attributes.min_rnr_timer = settings_.min_rnr_timer.value_or(attributes.min_rnr_timer);
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = read_depth;
  if (path.mtu) attributes.path_mtu = std::min(attributes.path_mtu, verbs::mtu_of(*path.mtu));
  if ((mask & IBV_QP_AV) != 0) require_gid(attributes.ah_attr, settings_.required_gid_index);
  if (qp.qp_type == IBV_QPT_UC) mask &= ~kReliableOnly;
}

void TimedCalls::move_qp(Connection& connection, ibv_qp_state state, Step query, Step modify,
                         uint8_t read_depth) {
  ibv_qp_attr attributes{.qp_state = state};
  int mask = 0;
  recorder_.time(query, connection.serial, "rdma_init_qp_attr", [&] {
    return verbs::newer::kInitQpAttr(connection.id.get(), &attributes, &mask);
  });
  mimic(modify, connection);
  if (connection.qp == nullptr) return;
  adjust(attributes, mask, *connection.qp, read_depth);
  recorder_.time(modify, connection.serial, "ibv_modify_qp",
                 [&] { return ibv_modify_qp(connection.qp, &attributes, mask); });
}

void TimedCalls::initialise_qp(Connection& connection) {
  move_qp(connection, IBV_QPS_INIT, Step::init_qp_attr, Step::init_qp, 0);
  if (connection.qp == nullptr) return;
  supplier_.initialised(connection.slot, *connection.qp);
  if (is_datagram()) start_datagram_qp(*connection.qp);
}

void TimedCalls::start_qp(Connection& connection, uint8_t read_depth) {
  if (settings_.negotiates_ece) adopt_peers_ece(connection);
  move_qp(connection, IBV_QPS_RTR, Step::rtr_qp_attr, Step::rtr_qp, read_depth);
  move_qp(connection, IBV_QPS_RTS, Step::rts_qp_attr, Step::rts_qp, read_depth);
}

rdma_conn_param TimedCalls::parameters(const Connection& connection, uint8_t read_depth) const {
  if (settings_.negotiates_ece) offer_ece(connection);
  const std::string_view data = supplier_.private_data(connection.slot);
  rdma_conn_param parameters{.private_data = data.data(),
                             .private_data_len = static_cast<uint8_t>(data.size()),
                             .responder_resources = read_depth,
                             .initiator_depth = read_depth,
                             .retry_count = retries_,
                             .rnr_retry_count = settings_.rnr_retry_count};
  if (connection.qp != nullptr) {
    parameters.srq = connection.qp->srq == nullptr ? 0 : 1;
    parameters.qp_num = connection.qp->qp_num;
  } else if (settings_.first_qp_number) {
    parameters.qp_num = *settings_.first_qp_number + static_cast<uint32_t>(connection.slot);
  } else {
    parameters.qp_num = numbers_[connection.slot];
  }
  return parameters;
}

void TimedCalls::destroy_qp(Connection& connection) {
  if (!std::exchange(connection.has_qp, false)) return;
  mimic(Step::destroy_qp, connection);
  if (connection.qp == nullptr) return;
  recorder_.time(Step::destroy_qp, connection.serial, "ibv_destroy_qp",
                 [&] { return supplier_.destroy(connection.slot, *connection.qp); });
  connection.qp = nullptr;
}

void TimedCalls::destroy_id(Connection& connection) {
  if (!connection.id) return;
  recorder_.time(Step::destroy_id, connection.serial, "rdma_destroy_id",
                 [&] { return rdma_destroy_id(connection.id.get()); });
  std::ignore = connection.id.release();
}

void TimedCalls::discard(Connection& connection) {
  if (connection.qp != nullptr) supplier_.destroy(connection.slot, *connection.qp);
  connection = {};
}

}  // namespace rdmascope::cm
