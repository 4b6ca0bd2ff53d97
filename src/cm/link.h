#pragma once

#include "cm/events.h"
#include "verbs/fabric_options.h"

namespace rdmascope::cm {

enum class QpMode { real, none, mimic };

/// What all of a shard's connections have in common.
struct LinkSettings {
  /// RDMA_PS_UDP for UD queue pairs, which are established at once and never disconnect.
  rdma_port_space port_space = RDMA_PS_TCP;
  QpMode qp = QpMode::real;
  /// What a mimicked QP waits in place of each operation.
  Duration mimic_delay{};
  /// Where made-up QP numbers start; by default, at numbers that no other process has claimed.
  std::optional<uint32_t> first_qp_number;
  /// Its `mtu` lowers the path's: set it to what the two ends agreed on.
  verbs::PathOptions path;
  /// The user named a GID, so a connection on which the CM takes another fails.
  std::optional<uint8_t> required_gid_index;
  /// IBV_ACCESS_REMOTE_* for the QPs.
  unsigned remote_access = 0;
  /// READs and atomics in flight each way. The passive side takes the smaller of the two ends'.
  uint8_t read_depth = 1;
  uint8_t rnr_retry_count = 7;
  /// In place of the CM's, which waits 655 ms.
  std::optional<uint8_t> min_rnr_timer;
  bool negotiates_ece = false;
  Duration resolve_timeout = 2s;
  uint32_t resolve_retries = 2;
  /// The longest silence.
  Duration timeout = 10s;
  /// The passive side disconnects first, so its doing so is no failure.
  bool server_hangs_up = false;
};

/// Gives connections their QPs, which librdmacm never owns: they may come from any context of the
/// device, and may exist beforehand. A throw fails that one connection. It must outlive its shard.
class QpSupplier {
 public:
  virtual ~QpSupplier() = default;

  /// Off the clock, before the first create() on this device: for a PD and a CQ.
  virtual void prepare(ibv_context& /*device*/) {}
  /// A QP in the RESET state, or null with errno set.
  virtual ibv_qp* create(size_t slot, rdma_cm_id& id) = 0;
  /// 0, or an errno.
  virtual int destroy(size_t slot, ibv_qp& qp) = 0;
  /// The QP takes receives now, and the peer cannot send yet.
  virtual void initialised(size_t /*slot*/, ibv_qp& /*qp*/) {}
  /// The connection is up, or on the passive side accepted. Only this says so on iWARP, where the
  /// kernel moves the QP and may not show its state.
  virtual void connected(size_t /*slot*/) {}
  /// At most 56 bytes in a request and 196 in a reply. It must stay valid until the next call.
  virtual std::string_view private_data(size_t /*slot*/) { return {}; }
  /// The peer's request, before create(), or its reply. The passive side's slots count in the
  /// order of arrival, which need not be the active side's.
  virtual void on_event(size_t /*slot*/, const Event& /*event*/) {}
};

/// RC queue pairs that carry nothing, on one PD and one CQ.
class IdleQps : public QpSupplier {
 public:
  explicit IdleQps(uint32_t queue_depth = 1, size_t private_bytes = 0)
      : queue_depth_(queue_depth), private_data_(private_bytes, 'p') {}

  void prepare(ibv_context& device) override {
    if (objects_on(&device) != nullptr) return;
    // Nothing is ever posted, so nothing can complete.
    DeviceObjects objects{verbs::allocate_pd(device)};
    objects.cq = verbs::create_cq(device, 1);
    objects_.push_back(std::move(objects));
  }
  ibv_qp* create(size_t /*slot*/, rdma_cm_id& id) override {
    const DeviceObjects& objects = *objects_on(id.verbs);
    ibv_qp_init_attr attributes{.send_cq = objects.cq.get(),
                                .recv_cq = objects.cq.get(),
                                .cap = {.max_send_wr = queue_depth_,
                                        .max_recv_wr = queue_depth_,
                                        .max_send_sge = 1,
                                        .max_recv_sge = 1},
                                .qp_type = IBV_QPT_RC};
    return ibv_create_qp(objects.pd.get(), &attributes);
  }
  int destroy(size_t /*slot*/, ibv_qp& qp) override { return ibv_destroy_qp(&qp); }
  std::string_view private_data(size_t /*slot*/) override { return private_data_; }

  bool has_been_on_iwarp() const {
    return std::ranges::any_of(
        objects_, [](const DeviceObjects& objects) { return is_iwarp(*objects.pd->context); });
  }

 private:
  struct DeviceObjects {
    verbs::Pd pd;
    verbs::Cq cq;
  };
  const DeviceObjects* objects_on(const ibv_context* device) const {
    for (const DeviceObjects& objects : objects_) {
      if (objects.pd->context == device) return &objects;
    }
    return nullptr;
  }

  uint32_t queue_depth_;
  std::string private_data_;
  std::vector<DeviceObjects> objects_;  // one for each device
};

}  // namespace rdmascope::cm
