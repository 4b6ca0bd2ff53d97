#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "datapath/completion_queues.h"
#include "datapath/flow_control.h"
#include "datapath/receive_queue.h"
#include "datapath/region.h"
#include "datapath/sender.h"
#include "datapath/workload.h"
#include "verbs/device.h"
#include "verbs/queue_pair.h"

namespace rdmascope::datapath {

/// A QP with its buffers and counts.
struct alignas(64) QpState {
  std::optional<Sender> sender;
  ReceiveQueue* receives = nullptr;
  // In the current pass.
  uint64_t completed = 0;
  uint64_t arrived = 0;
  /// The number of the next message from this end, and from the peer.
  uint64_t next_own = 0;
  uint64_t next_peers = 0;

  /// In a ping-pong of WRITEs. Clearing the marker itself would contend with the device.
  uint8_t last_marker = 0;

  /// Its receives that wait to be checked, and so are not posted.
  uint32_t unchecked = 0;

  uint32_t peer = 0;
  /// Among the QPs to that peer; the same on both ends.
  uint32_t index = 0;
  /// For this end's requests, and for the peer's.
  Slots own;
  Slots target;
  /// In place of those, in a working set.
  Walk own_walk;
  Walk target_walk;
  verbs::Qp handle;
  std::optional<FlowControl> flow;
  /// The receives that its flow control has told the peer of.
  uint64_t granted = 0;
  /// When its last message of the pass completed, by the Clock.
  uint64_t finished_at = 0;

  /// Where the message is that has this number, and this slot of the pass.
  std::byte* own_data(uint64_t number, uint64_t slot) const {
    return own_walk ? own_walk.at(number).data() : own.at(slot);
  }
  std::byte* target_data(uint64_t number, uint64_t slot) const {
    return target_walk ? target_walk.at(number).data() : target.at(slot);
  }

  /// Over all passes. These two are for a QP that has a sender.
  uint64_t posted() const { return next_own + completed + sender->window().in_flight(); }
  bool awaits_completion() const {
    return sender->window().awaits_completion() || (flow && flow->is_reading());
  }
};

/// All that one thread uses of the device. Make it on that thread, which places its memory.
class QpGroup {
 public:
  struct Setting {
    const Workload& work;
    Side side;
    size_t peers;
    const ibv_device_attr& limits;
    ibv_pd& pd;
    uint32_t inline_bytes;
    const Stop& stop;
  };

  /// It takes every QP whose index is `thread`, modulo the threads.
  QpGroup(const Setting& setting, size_t thread);
  /// Keeps its memory and its CQs for another run of the same shape, without an SRQ. No QP is used
  /// twice: through RESET some drivers refuse, and others keep its route or its doorbell's state.
  void drop_qps();
  void make_qps_anew(const Setting& setting);

  const Setting& setting() const { return setting_; }
  std::span<QpState> qps() { return qps_; }
  CompletionQueues& completions() { return *completions_; }
  bool is_lock_free() const { return static_cast<bool>(domain_); }
  /// The key with which the peer reaches a QP's `target`, or 0 if it has no need to.
  uint32_t remote_key(const QpState& qp) const;

  /// With a working set, those of all its regions for one peer; and the peer's in turn.
  std::span<const uint32_t> remote_keys(size_t peer) const;
  void take_peers_keys(size_t peer, std::vector<uint32_t> keys) {
    peers_keys_.at(peer) = std::move(keys);
  }

  /// Call these for each QP, once its QP is joined.
  void start_receiving(QpState& qp);
  void aim(QpState& qp, const Destination& destination);
  /// With flow control: where the peer finds a QP's count, and where the QP finds the peer's.
  Destination count_of(const QpState& qp) const;
  Slots words_of(const QpState& qp) const;
  void start_flow_control(QpState& qp, const Destination& peers_count);
  /// With flow control: lets the peer use so many more receives.
  void grant(QpState& qp, uint32_t receives) const;

  /// Whether receives with the same id are those of one QP.
  bool knows_receivers_by_id() const { return by_number_.empty(); }
  /// The QP of a receive that succeeded.
  QpState& receiver_of(const ibv_wc& completion) {
    return by_number_.empty() ? qps_[WorkId{completion.wr_id}.qp_index()]
                              : qp_numbered(completion.qp_num);
  }
  /// Throws for the first of `failed` and the completions behind it that is a cause, not a flush.
  [[noreturn]] void throw_failure(std::span<const ibv_wc> failed);

 private:
  void make_regions();
  void clear_target(const QpState& qp) const;
  Slots slots_in(const Region& region, const QpState& qp) const;
  WorkingSet working_set_in(const Region& region, const QpState& qp) const;
  Walk walk_through(const WorkingSet& set, const QpState& qp) const;
  void make_qps(uint32_t shared_depth);
  void make_receive_queues(uint32_t shared_depth);
  uint32_t send_slots() const { return setting_.work.send_slots(setting_.side); }
  QpState& qp_numbered(uint32_t qp_number);

  Setting setting_;
  size_t thread_;
  size_t qp_count_;
  verbs::ThreadDomain domain_;
  std::optional<Region> own_;
  std::optional<Region> target_;
  std::optional<Region> inbox_;
  std::optional<Region> counts_;
  std::vector<std::vector<uint32_t>> peers_keys_;
  std::optional<CompletionQueues> completions_;
  verbs::Srq srq_;
  std::vector<ReceiveQueue> receive_queues_;
  std::vector<QpState> qps_;
  /// With an SRQ and several QPs, only its QP's number tells whose a receive is.
  std::vector<std::pair<uint32_t, QpState*>> by_number_;
};

/// A run's groups, one for each thread.
struct QpGroups {
  uint32_t inline_bytes = 0;
  std::vector<std::unique_ptr<QpGroup>> by_thread;
};

/// A device with its PD. Where it outlives its runs, as in a mesh, a run leaves its memory and
/// CQs here for the next one like it. All members are thread-safe.
class OpenDevice {
 public:
  explicit OpenDevice(const std::string& name)
      : device_(name), pd_(verbs::allocate_pd(device_.context())) {}

  const verbs::Device& device() const { return device_; }
  ibv_pd& pd() const { return *pd_; }

  /// Those that a run of this side and shape has left; without any, none. Another shape's go, so
  /// that a sweep does not pile up memory.
  QpGroups take(Side side, const std::string& shape) {
    const std::lock_guard lock(mutex_);
    Idle& idle = idle_.at(static_cast<size_t>(side));
    if (idle.shape != shape) idle = {shape, {}};
    if (idle.runs.empty()) return {};
    QpGroups groups = std::move(idle.runs.back());
    idle.runs.pop_back();
    return groups;
  }

  void leave(Side side, const std::string& shape, QpGroups groups) {
    for (const auto& group : groups.by_thread) group->drop_qps();
    const std::lock_guard lock(mutex_);
    Idle& idle = idle_.at(static_cast<size_t>(side));
    if (idle.shape == shape) idle.runs.push_back(std::move(groups));
  }

 private:
  struct Idle {
    std::string shape;
    std::vector<QpGroups> runs;
  };

  verbs::Device device_;
  verbs::Pd pd_;
  std::mutex mutex_;
  std::array<Idle, 2> idle_;
};

}  // namespace rdmascope::datapath
