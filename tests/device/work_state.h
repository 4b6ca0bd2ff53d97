#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace rdmascope::test_device::work {

struct CqState {
  /// As many as were asked for. Providers round up, which hides a queue that is too small.
  int entries = 0;
  /// Completions that posted work can still put here, or has put here and nobody has polled.
  int64_t owed = 0;
  uint32_t events = 0;
};

struct SrqState {
  uint32_t slots = 0;
  uint32_t posted = 0;
};

/// A corrupted copy of a message, sent in its place so that the sender's buffer stays intact.
struct Forgery {
  std::vector<uint8_t> bytes;
  ibv_mr* region = nullptr;
  ibv_sge range{};
};

/// A byte of a READ's destination, to flip once the READ is known to be complete.
struct PendingFlip {
  uint64_t request;
  uint8_t* byte;
};

struct QpState {
  ibv_qp* qp = nullptr;
  ibv_qp_cap capacity{};
  bool signal_all = false;
  uint64_t send_ops = 0;
  int read_depth = 0;
  uint64_t sends_posted = 0;
  uint64_t sends_freed = 0;
  /// The value of `sends_posted` after each signalled request that has not been polled.
  std::deque<uint64_t> signalled;
  uint32_t receives_posted = 0;
  /// After an error nothing is counted: a failed completion does not say which queue it is from.
  bool broken = false;
  bool flushing = false;
  std::list<Forgery> forgeries;
  std::deque<PendingFlip> flips;
};

struct State {
  std::recursive_mutex mutex;
  std::map<const ibv_cq*, CqState> cqs;
  std::map<const ibv_srq*, SrqState> srqs;
  std::map<std::pair<const ibv_context*, uint32_t>, QpState> qps;

  QpState& of(const ibv_qp& qp) { return qps.at({qp.context, qp.qp_num}); }
};

State& state();

/// Stops counting the QP's work, and gives back what it held of its CQs.
void stop_counting(QpState& qp);

int post_send(ibv_qp* qp, ibv_send_wr* requests, ibv_send_wr** refused);
int post_recv(ibv_qp* qp, ibv_recv_wr* requests, ibv_recv_wr** refused);
int post_srq_recv(ibv_srq* srq, ibv_recv_wr* requests, ibv_recv_wr** refused);
int poll_cq(ibv_cq* cq, int most, ibv_wc* completions);

}  // namespace rdmascope::test_device::work
