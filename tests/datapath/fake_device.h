#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "base/fake_clock.h"
#include "memory/source.h"

namespace rdmascope::datapath {

/// A device without a kernel, for the data path's loops. It carries a request out as it is posted,
/// and is as strict as hardware: only polling a signalled request frees the send queue's slots.
/// In this test program its functions take the place of libibverbs' own.
class FakeDevice {
 public:
  enum class Fate { delivered, lost, damaged, failed, unanswered, refused };

  struct Cq : ibv_cq {
    struct Entry {
      ibv_wc completion;
      uint64_t* freed;
      uint64_t through;
      uint64_t ready_at = 0;
    };
    std::deque<Entry> entries;
  };
  struct Receive {
    uint64_t id;
    ibv_sge range;
  };
  struct Srq : ibv_srq {
    std::deque<Receive> receives;
  };
  /// When a request arrives and when it completes, by a simulated clock.
  struct Timing {
    uint64_t arrives_at = 0;
    uint64_t completes_at = 0;
  };
  struct Request {
    ibv_send_wr work;
    ibv_sge range;
    uint64_t number;  // from 1
    Fate fate;
    Timing timing;
  };
  struct Qp : ibv_qp {
    Qp* peer = nullptr;
    ibv_qp_cap capacity{};
    std::deque<Request> waiting;
    std::deque<Receive> receives;
    uint64_t posted = 0;
    uint64_t freed = 0;
    uint64_t delivered = 0;
    std::vector<uint64_t> signalled;
    std::vector<Request> requests;
    /// The receives that SENDs have landed in.
    std::vector<ibv_sge> landings;
    std::vector<uint64_t> post_lengths;
    std::vector<uint64_t> post_times;  // of each request, by the Clock
  };

  FakeDevice();
  static FakeDevice& of(const ibv_context* context);
  static Qp& of(ibv_qp* qp) { return *static_cast<Qp*>(qp); }
  static void join(ibv_qp* one, ibv_qp* other);

  /// Memory that faults when the CPU touches it, as a GPU's does.
  static const memory::Source kUntouchableMemory;

  /// What becomes of a QP's Nth request.
  std::function<Fate(const Qp&, uint64_t)> fate_of = [](const Qp&, uint64_t) {
    return Fate::delivered;
  };
  /// With a clock, a completion cannot be polled before the time that this gives it.
  SimulatedClock* clock = nullptr;
  std::function<Timing(const Qp&, const ibv_send_wr&)> timing_of;
  /// As on iWARP: a message that finds no receive fails.
  bool waits_for_receives = true;
  ibv_device_attr limits{.max_qp_wr = 1 << 14, .max_cqe = 1 << 16, .max_srq_wr = 1 << 14};
  ibv_pd pd{};
  /// Deques, since their elements must stay where they are.
  std::deque<Qp> qps;
  std::deque<Cq> cqs;
  std::deque<Srq> srqs;

 private:
  struct Context : ibv_context {
    FakeDevice* owner;
  };

  static int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** refused);
  static int poll_cq(ibv_cq* cq, int most, ibv_wc* completions);
  int post_receives(std::deque<Receive>& queue, const ibv_recv_wr* request);

  std::mutex mutex_;
  ibv_device device_{};
  Context context_{};
};

}  // namespace rdmascope::datapath
