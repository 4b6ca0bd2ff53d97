#pragma once

#include "benchmarks/startup/options.h"
#include "benchmarks/startup/stopwatch.h"
#include "cm/link.h"
#include "datapath/single_request.h"
#include "memory/buffer.h"
#include "memory/scatter.h"

namespace rdmascope::benchmarks::startup {

/// What one end needs before it can have a queue pair, and then the source of its queue pairs.
class Resources : public cm::QpSupplier {
 public:
  /// Touches no device yet. The memory is resident, as a program's would be.
  Resources(uint64_t bytes, uint32_t queue_depth, bool is_iwarp, const Stop& stop,
            const memory::Options& memory = {});

  /// Lists and opens the device, and makes the PD, the MR and the CQ: an item each.
  void acquire(const std::string& device, Stopwatch& stopwatch);
  ibv_context& context() const { return *context_; }
  verbs::Qp create_qp() const;

  ibv_qp* create(size_t /*slot*/, rdma_cm_id& /*id*/) override { return create_qp().release(); }
  int destroy(size_t /*slot*/, ibv_qp& qp) override { return ibv_destroy_qp(&qp); }
  /// Posts the receive for the first message, or for an answer that a program would expect.
  void initialised(size_t slot, ibv_qp& qp) override;

  /// On iWARP each end tells the other where its memory is.
  std::string_view private_data(size_t slot) override;
  void heard(size_t slot, const cm::Event& event) override;

  /// For the QP that was initialised last. A program would have built its request beforehand.
  void prepare_send(TrialNumber number);
  /// Returns once it has landed at the peer.
  void send(Duration timeout);
  TrialNumber receive(Duration timeout);

 private:
  uint32_t send_depth() const { return std::max(queue_depth_, reads_back_ ? 2U : 1U); }
  datapath::Slots slots() const { return {buffer_.data(), 0, region_->lkey}; }

  const Stop& stop_;
  uint32_t queue_depth_;
  /// An iWARP SEND may complete once TCP has taken it, so a READ follows, which cannot overtake it.
  bool reads_back_;
  memory::Options memory_;
  memory::NoScatterToCqe no_scatter_;
  memory::Buffer buffer_;
  verbs::DeviceList devices_;
  verbs::Context context_;
  verbs::Pd pd_;
  verbs::Mr region_;
  std::optional<datapath::CompletionQueues> completions_;
  ibv_qp* qp_ = nullptr;
  std::optional<datapath::Sender> sender_;
  std::optional<datapath::Sender> reader_;
  std::string own_memory_;
  datapath::Destination peer_memory_;
};

}  // namespace rdmascope::benchmarks::startup
