#include "traffic/queues/sender.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>

namespace rdmascope::traffic {
namespace {

// A send queue as hardware keeps it: only polling a signalled request frees slots.
class StrictQueue {
 public:
  StrictQueue() {
    context_.ops.post_send = post;
    qp_.context = &context_;
    qp_.qp_context = this;
  }

  ibv_qp& qp() { return qp_; }
  bool complete_one(SendWindow& window) {
    if (unpolled_.empty()) return false;
    const auto [number, id] = unpolled_.front();
    unpolled_.pop_front();
    RC_ASSERT(freed + id.freed() == number);
    freed = number;
    window.complete(id.freed());
    return true;
  }

  uint64_t posted = 0;
  uint64_t freed = 0;
  uint64_t most_outstanding = 0;
  uint64_t longest_post = 0;
  std::vector<uint64_t> signalled;

 private:
  static int post(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
    auto& self = *static_cast<StrictQueue*>(qp->qp_context);
    const uint64_t before = self.posted;
    for (; request != nullptr; request = request->next) {
      ++self.posted;
      if ((request->send_flags & IBV_SEND_SIGNALED) == 0) continue;
      self.signalled.push_back(self.posted);
      self.unpolled_.emplace_back(self.posted, WorkId{request->wr_id});
    }
    self.longest_post = std::max(self.longest_post, self.posted - before);
    self.most_outstanding = std::max(self.most_outstanding, self.posted - self.freed);
    return 0;
  }

  ibv_context context_{};
  ibv_qp qp_{};
  std::deque<std::pair<uint64_t, WorkId>> unpolled_;
};

Plan any_queue_plan() {
  BandwidthOptions options;
  options.size = 0;
  options.depth = *rc::gen::inRange(1U, 40U);
  options.batch = *rc::gen::inRange(1U, 50U);
  options.signal_every = *rc::gen::arbitrary<bool>() ? options.batch : *rc::gen::inRange(1U, 50U);
  return Plan(options);
}

RC_GTEST_PROP(Sender, SendsExactlyAndSignalsEveryNthAndTheLast, ()) {
  const Plan plan = any_queue_plan();
  const auto messages = *rc::gen::inRange<uint64_t>(1, 300);
  StrictQueue queue;
  Sender sender(plan, queue.qp(), 0, {}, {}, false);
  sender.begin(messages, 0);
  sender.fill();
  while (queue.complete_one(sender.window())) sender.fill();

  std::vector<uint64_t> expected;
  for (uint64_t number = 1; number <= messages; ++number) {
    if (number % plan.signal_every == 0 || number == messages) expected.push_back(number);
  }
  RC_ASSERT(sender.window().is_done());
  RC_ASSERT(queue.posted == messages);
  RC_ASSERT(queue.signalled == expected);
  RC_ASSERT(queue.most_outstanding <= plan.depth);
  RC_ASSERT(queue.longest_post == std::min<uint64_t>(plan.batch, messages));
}

RC_GTEST_PROP(Sender, CutShortCompletesAllThatWasPosted, ()) {
  const Plan plan = any_queue_plan();
  StrictQueue queue;
  Sender sender(plan, queue.qp(), 0, {}, {}, false);
  sender.begin(SendWindow::kEndless, 0);
  sender.fill();
  for (int rounds = *rc::gen::inRange(0, 20); rounds > 0; --rounds) {
    RC_ASSERT(queue.complete_one(sender.window()));
    sender.fill();
  }
  const uint64_t before = queue.posted;
  sender.window().cut_short();
  sender.fill();
  while (queue.complete_one(sender.window())) sender.fill();

  RC_ASSERT(sender.window().is_done());
  RC_ASSERT(queue.freed == queue.posted);
  RC_ASSERT(queue.posted <= before + 1);
  RC_ASSERT(queue.most_outstanding <= plan.depth);
}

}  // namespace
}  // namespace rdmascope::traffic
