#pragma once

#include "benchmarks/startup/options.h"
#include "benchmarks/startup/stopwatch.h"
#include "cm/link.h"
#include "host/memory.h"

namespace rdmascope::benchmarks::startup {

/// What one end needs before it can have a queue pair, and then the source of its queue pairs.
class Equipment : public cm::QpSupplier {
 public:
  /// Touches no device yet. The memory is resident, as a program's would be.
  Equipment(uint64_t bytes, uint32_t queue_depth, const Stop& stop);

  /// Lists and opens the device, and makes the PD, the MR and the CQ: an item each.
  void acquire(const std::string& device, Stopwatch& stopwatch);
  ibv_context& context() const { return *context_; }
  verbs::Qp create_qp() const;

  ibv_qp* create(size_t /*slot*/, rdma_cm_id& /*id*/) override { return create_qp().release(); }
  int destroy(size_t /*slot*/, ibv_qp& qp) override { return ibv_destroy_qp(&qp); }
  /// Posts the receive for the greeting, or for an answer that a program would expect.
  void initialised(size_t slot, ibv_qp& qp) override;

  /// Returns once the peer's device has acknowledged it.
  void send(ibv_qp& qp, Greeting greeting, Duration timeout) const;
  Greeting receive(Duration timeout) const;

 private:
  ibv_sge range() const;
  void await_completion(const char* work, Duration timeout) const;

  const Stop& stop_;
  uint32_t queue_depth_;
  host::Buffer buffer_;
  verbs::DeviceList devices_;
  verbs::Context context_;
  verbs::Pd pd_;
  verbs::Mr region_;
  verbs::Cq cq_;
};

}  // namespace rdmascope::benchmarks::startup
