#include <endian.h>

#include "datapath/loops/latency_worker.h"

namespace rdmascope::datapath {
namespace {

// It keeps no deadline for a message: its client does, and knows whether one is due.
class EchoWorker : public LatencyWorker {
 public:
  explicit EchoWorker(const Setting& setting) : LatencyWorker(setting) {
    delayed_replies_.reserve(qps_.size());
  }

  void run(PassState& state) override {
    if (work_.fetches()) return;
    work_.uses_marker() ? answer_markers(state) : answer_receives(state);
  }

 private:
  void answer_markers(const PassState& state) {
    // The client takes the QPs in turn, so only a loss can bring a message to any but the next.
    std::span<std::byte> bytes;
    for (size_t turn = 0;;) {
      QpState& qp = qps_[turn];
      if (bytes.empty()) bytes = target_bytes(qp, qp.next_peers + qp.arrived);
      const uint8_t marker = read_marker(&bytes.back());
      const bool is_new = marker != qp.last_marker;
      if (is_new) answer_marker(qp, bytes, marker);
      if (is_new || !work_.transport.is_reliable) {
        bytes = {};
        if (++turn == qps_.size()) turn = 0;
      }
      if (signals_awaited_ > 0) take_completions();
      if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
    }
  }

  void answer_marker(QpState& qp, std::span<std::byte> bytes, uint8_t marker) {
    uint64_t number = qp.next_peers + qp.arrived;
    if (!work_.transport.is_reliable) number += (marker + kMarkers - marker_of(number)) % kMarkers;
    if (work_.asked.verify) {
      verifier_.check_marked(bytes, marker, marker_of(number), peers_message(qp, number));
    }
    take_marker(qp, bytes.back(), marker);
    while (qp.sender->window().room() == 0) {
      if (!take_completions()) await("completion");
    }
    reply(qp, number);
  }

  void answer_receives(const PassState& state) {
    while (true) {
      if (take_completions()) {
        stop_.check();
      } else if (delayed_replies_.empty()) {
        if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
      } else {
        await("completion");
      }
    }
  }

  [[gnu::flatten]] bool take_completions() {
    const auto found = queues_.poll(completions_);
    if (found.empty()) return false;
    for (const ibv_wc& completion : found) {
      require_success(completion, found);
      if (const WorkId id{completion.wr_id}; !id.is_receive()) {
        qps_[id.qp_index()].sender->window().complete(id.freed());
        --signals_awaited_;
      } else if (QpState& qp = group_.receiver_of(completion);
                 is_plain_ && qp.sender->window().room() > 0) {
        qp.sender->post_one();
        ++qp.arrived;
        ++signals_awaited_;
        waiter_.progressed();
        repost(qp, completion);
      } else {
        answer_receive(qp, completion);
      }
    }
    if (!delayed_replies_.empty()) send_delayed_replies();
    return true;
  }

  [[gnu::noinline]] void answer_receive(QpState& qp, const ibv_wc& completion) {
    uint64_t number = qp.next_peers + qp.arrived;
    if (work_.is_numbered()) {
      number += static_cast<uint64_t>(static_cast<int32_t>(be32toh(completion.imm_data) - number));
    }
    const uint64_t slot = work_.checks_later() ? number - qp.next_peers : 0;
    // A straggler from an earlier pass has no slot for its reply.
    if (slot >= work_.slots) return repost(qp, completion);
    // With a single receive, the next message must find it posted again.
    const bool reposts_first = work_.receive_depth == 1 || work_.asked.verify;
    if (reposts_first)
      work_.asked.verify ? check_and_repost(qp, completion, number, slot) : repost(qp, completion);
    if (qp.sender->window().room() > 0) {
      reply(qp, number);
    } else if (delayed_replies_.size() < qps_.size()) {
      delayed_replies_.emplace_back(&qp, number);
    }
    if (!reposts_first) repost(qp, completion);
  }

  [[gnu::noinline]] void send_delayed_replies() {
    std::erase_if(delayed_replies_, [&](const auto& delayed) {
      if (delayed.first->sender->window().room() == 0) return false;
      reply(*delayed.first, delayed.second);
      return true;
    });
  }

  void reply(QpState& qp, uint64_t number) {
    if (work_.asked.verify && !work_.checks_later())
      verifier_.fill(own_bytes(qp, number), own_message(qp, number));
    if (work_.uses_marker()) own_bytes(qp, number).back() = std::byte{marker_of(number)};
    if (qp.sender->window().before_signal() == 0) ++signals_awaited_;
    qp.sender->set_next_number(number);
    qp.sender->post_one();
    qp.arrived = number + 1 - qp.next_peers;
    waiter_.progressed();
  }

  CompletionQueues& queues_ = group_.completions();
  /// Every reply is the same, so it can go before anything is looked at.
  const bool is_plain_ = !work_.asked.verify && !work_.is_numbered() && work_.regions == 0 &&
                         work_.signal_every == 1 && work_.receive_depth > 1;
  uint64_t signals_awaited_ = 0;
  /// Replies that wait for room in a send queue.
  std::vector<std::pair<QpState*, uint64_t>> delayed_replies_;
};

}  // namespace

std::unique_ptr<LatencyWorker> make_echo_worker(const Worker::Setting& setting) {
  return std::make_unique<EchoWorker>(setting);
}

}  // namespace rdmascope::datapath
