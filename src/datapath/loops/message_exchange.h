#pragma once

#include <functional>

#include "cm/link.h"
#include "datapath/completion_queues.h"
#include "datapath/pattern.h"
#include "datapath/receive_queue.h"
#include "datapath/region.h"
#include "datapath/route.h"
#include "datapath/sender.h"
#include "result/result.h"
#include "verbs/queue_pair.h"

namespace rdmascope::datapath {

/// Gives one shard's connections their QPs, and has each exchange SENDs with its peer: one end
/// sends first, and the other answers each message. It needs no control channel.
class MessageExchange : public cm::QpSupplier {
 public:
  struct Shape {
    Side side = Side::client;
    size_t connections = 1;
    /// Each way, on each connection.
    uint64_t messages = 1;
    uint32_t size = 0;
    /// Whether the peer is rdmascope. If so, requests carry their connection's index and every
    /// byte is checked. If not, only statuses and lengths are, and every receive is posted
    /// beforehand, as far as the device allows.
    bool verifies = true;
    /// What errors call this shard's first connection.
    uint32_t first_index = 0;
    const Transport* transport = &kRc;
  };

  MessageExchange(const Shape& shape, const Stop& stop);
  static uint64_t memory_bytes(const Shape& shape);

  /// In place of rdma_cm, for a transport that is not connected. `swap` takes the numbers of this
  /// end's QPs, and gives as many of the peer's.
  void join(ibv_context& device, const Route& route,
            const std::function<std::vector<uint32_t>(std::vector<uint32_t>)>& swap);

  /// Leaves out of run() the connections that the active side does not have: `is_up` has a '1' at
  /// the slot of each that it has.
  void keep_only(std::string_view is_up);

  /// Before dialling anew: iWARP flushes the receives of a connection that was refused.
  void discard_completions();

  /// Runs every connection that is up until it is done or has failed, sleeping on completion
  /// events. It calls `while_idle` at least every 100 ms of silence, and throws after `timeout`.
  void run(bool sends_first, Duration timeout, const std::function<void()>& while_idle = {});

  /// By the active side's slot: whether all its messages were sent, received and intact.
  std::vector<bool> passed() const;
  /// Connections that have had a failed completion or a damaged message.
  uint64_t failed() const;
  uint64_t received() const { return received_; }
  const Verifier& verifier() const { return verifier_; }
  /// The first failed completion of each connection, counted with their like.
  const std::vector<Fault>& faults() const { return failures_.errors; }
  /// Null until a connection has named the device.
  ibv_context* context() const { return pd_ ? pd_->context : nullptr; }

  void prepare(ibv_context& device) override;
  ibv_qp* create(size_t slot, rdma_cm_id& id) override;
  int destroy(size_t slot, ibv_qp& qp) override;
  void initialised(size_t slot, ibv_qp& qp) override;
  void connected(size_t slot) override { connections_[slot].is_connected = true; }
  std::string_view private_data(size_t slot) override;
  void on_event(size_t slot, const cm::Event& event) override;

 private:
  struct Connection {
    ibv_qp* qp = nullptr;
    std::optional<Sender> sender;
    std::optional<ReceiveQueue> receives;
    Destination destination;
    uint32_t index = 0;
    uint64_t posted = 0;

    uint64_t received = 0;
    bool is_connected = false;
    bool is_running = false;
    bool is_done = false;
    bool has_failed = false;
  };

  verbs::QpShape shape_of_qp(size_t slot) const;
  Slots slots_of(const Region& region, size_t slot) const;
  void take(const ibv_wc& completion);
  void receive(Connection& connection, size_t slot, const ibv_wc& completion);
  uint64_t sendable(const Connection& connection) const;
  void send_more(Connection& connection);
  void end(Connection& connection);

  Shape shape_;
  const Stop& stop_;
  uint32_t window_;
  uint32_t receive_depth_ = 1;
  verbs::Pd pd_;
  std::optional<Region> outgoing_;
  std::optional<Region> incoming_;
  std::optional<CompletionQueues> completions_;
  /// What join() has made.
  verbs::Ah ah_;
  std::vector<verbs::Qp> joined_;
  std::vector<Connection> connections_;
  std::string private_data_;
  bool sends_first_ = false;
  size_t running_ = 0;
  uint64_t received_ = 0;
  Verifier verifier_{"connection"};
  result::Result failures_;
};

}  // namespace rdmascope::datapath
