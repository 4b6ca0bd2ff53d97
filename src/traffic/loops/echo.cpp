#include <endian.h>

#include "traffic/loops/stopwatch.h"

namespace rdmascope::traffic {
namespace {

// It keeps no deadline for a message: its client does, and knows whether one is due.
class Echo : public Stopwatch {
 public:
  explicit Echo(const Setting& setting) : Stopwatch(setting) { owed_.reserve(lanes_.size()); }

  void run(PassState& state) override {
    if (plan_.fetches()) return;
    plan_.uses_marker() ? answer_markers(state) : answer_receives(state);
  }

 private:
  void answer_markers(const PassState& state) {
    // The client takes the lanes in turn, so only a loss can bring a message to any but the next.
    for (size_t turn = 0;;) {
      Lane& lane = lanes_[turn];
      const uint8_t marker = read_marker(lane.target.first + plan_.size - 1);
      const bool is_new = marker != lane.last_marker;
      if (is_new) answer_marker(lane, marker);
      if ((is_new || !plan_.is_reliable()) && ++turn == lanes_.size()) turn = 0;
      if (signals_awaited_ > 0) take_completions();
      if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
    }
  }

  void answer_marker(Lane& lane, uint8_t marker) {
    uint64_t number = lane.next_peers + lane.arrived;
    if (!plan_.is_reliable()) number += (marker + kMarkers - marker_of(number)) % kMarkers;
    const auto bytes = message_at(lane.target.first);
    if (plan_.asked.verify) {
      verifier_.check_marked(bytes, marker, marker_of(number), peers_message(lane, number));
    }
    lane.last_marker = marker;
    while (lane.sender->window().room() == 0) {
      if (!take_completions()) await("completion");
    }
    reply(lane, number);
  }

  void answer_receives(const PassState& state) {
    while (true) {
      if (take_completions()) continue;
      if (owed_.empty()) {
        if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
      } else {
        await("completion");
      }
    }
  }

  bool take_completions() {
    const auto found = poll();
    if (found.empty()) return false;
    for (const ibv_wc& completion : found) {
      if (const WorkId id{completion.wr_id}; id.is_receive()) {
        answer_receive(station_.receiver_of(completion), completion);
      } else {
        lanes_[id.lane()].sender->window().complete(id.freed());
        --signals_awaited_;
      }
    }
    if (!owed_.empty()) pay_owed();
    return true;
  }

  void answer_receive(Lane& lane, const ibv_wc& completion) {
    uint64_t number = lane.next_peers + lane.arrived;
    if (plan_.is_numbered()) {
      number += static_cast<uint64_t>(static_cast<int32_t>(be32toh(completion.imm_data) - number));
    }
    if (plan_.asked.verify) check_received(lane, completion, number, 0);
    // With a single receive, the next message must find it posted again.
    const bool reposts_first = plan_.receive_depth == 1;
    if (reposts_first) lane.receives->repost(WorkId{completion.wr_id}.slot());
    if (lane.sender->window().room() > 0) {
      reply(lane, number);
    } else if (owed_.size() < lanes_.size()) {
      owed_.emplace_back(&lane, number);
    }
    if (!reposts_first) lane.receives->repost(WorkId{completion.wr_id}.slot());
  }

  void pay_owed() {
    std::erase_if(owed_, [&](const auto& debt) {
      if (debt.first->sender->window().room() == 0) return false;
      reply(*debt.first, debt.second);
      return true;
    });
  }

  void reply(Lane& lane, uint64_t number) {
    const auto bytes = message_at(lane.own.first);
    if (plan_.asked.verify) fill_pattern(bytes, own_message(lane, number));
    if (plan_.uses_marker()) bytes.back() = std::byte{marker_of(number)};
    if (lane.sender->window().before_signal() == 0) ++signals_awaited_;
    lane.sender->set_next_number(number);
    lane.sender->post_batch(1);
    lane.arrived = number + 1 - lane.next_peers;
    waiter_.progressed();
  }

  uint64_t signals_awaited_ = 0;
  /// Replies that wait for room in a send queue.
  std::vector<std::pair<Lane*, uint64_t>> owed_;
};

}  // namespace

std::unique_ptr<Stopwatch> make_echo(const Worker::Setting& setting) {
  return std::make_unique<Echo>(setting);
}

}  // namespace rdmascope::traffic
