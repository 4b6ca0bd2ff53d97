#pragma once

#include <deque>

#include "cm/link.h"
#include "datapath/completion_queues.h"
#include "datapath/receive_queue.h"
#include "datapath/region.h"

namespace rdmascope::datapath::perftest {

/// The QP of one rdma_cm connection, on whichever device that comes to, for short messages that the
/// ends send in turn. Its calls throw if a work request has failed.
class Mailbox : public cm::QpSupplier {
 public:
  static constexpr uint32_t kLongest = 128;

  /// The port that the connection is on.
  struct Target {
    std::string port;  // "mlx5_0:1"
    std::optional<host::Address> address;
  };

  explicit Mailbox(const Stop& stop) : stop_(stop) {}

  ibv_qp* create(size_t slot, rdma_cm_id& id) override;
  int destroy(size_t /*slot*/, ibv_qp& /*qp*/) override { return 0; }
  void initialised(size_t /*slot*/, ibv_qp& /*qp*/) override { receives_->post_all(); }

  const Target& place() const { return place_; }
  /// The message before it must have been sent.
  void post(std::string_view message);
  bool is_sending() const { return is_sending_; }
  /// Takes what has completed; if there is nothing, it sleeps for at most `wait` first.
  void advance(Duration wait);
  /// The messages that have come.
  std::deque<std::string>& inbox() { return inbox_; }

 private:
  static constexpr uint32_t kReceives = 2;

  const Stop& stop_;
  Target place_;
  verbs::Pd pd_;
  std::optional<Region> region_;
  std::optional<CompletionQueues> completions_;
  verbs::Qp qp_;
  std::optional<ReceiveQueue> receives_;
  bool is_sending_ = false;
  std::deque<std::string> inbox_;
};

}  // namespace rdmascope::datapath::perftest
