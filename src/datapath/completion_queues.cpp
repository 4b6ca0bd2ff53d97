#include "datapath/completion_queues.h"

#include <algorithm>

namespace rdmascope::datapath {

CompletionQueues::CompletionQueues(ibv_context& context, uint64_t most_entries,
                                   const Demand& demand)
    : qps_per_queue_(std::max<uint64_t>(
          (most_entries - std::min(most_entries, demand.shared_entries)) / demand.entries_per_qp,
          1)) {
  if (demand.sleeps) {
    channel_ = verbs::own<verbs::CompletionChannel>(ibv_create_comp_channel(&context),
                                                    "create a completion channel",
                                                    "ibv_create_comp_channel");
  }
  for (size_t first = 0; first < demand.qps; first += qps_per_queue_) {
    const uint64_t qps = std::min(qps_per_queue_, demand.qps - first);
    const auto entries = static_cast<int>(qps * demand.entries_per_qp + demand.shared_entries);
    unarmed_.push_back(
        queues_.emplace_back(verbs::create_cq(context, entries, channel_.get())).get());
  }
  if (queues_.size() == 1) only_ = queues_.front().get();
}

std::span<const ibv_wc> CompletionQueues::poll_in_turn(std::span<ibv_wc> completions) {
  for (size_t tried = 0; tried < queues_.size(); ++tried) {
    if (++next_ == queues_.size()) next_ = 0;
    if (const auto found = poll_one(*queues_[next_], completions); !found.empty()) return found;
  }
  return {};
}

void CompletionQueues::sleep(Deadline deadline, const Stop& stop) {
  // A completion that came before its CQ was armed raises no event, so arming never sleeps.
  if (!unarmed_.empty()) {
    for (ibv_cq* cq : unarmed_) {
      verbs::require(ibv_req_notify_cq(cq, 0), "ask for completion events", "ibv_req_notify_cq");
    }
    unarmed_.clear();
    return;
  }
  if (!stop.wait_for(channel_->fd, deadline)) return;
  ibv_cq* cq = nullptr;
  void* unused = nullptr;
  verbs::require(ibv_get_cq_event(channel_.get(), &cq, &unused), "read a completion event",
                 "ibv_get_cq_event");
  ibv_ack_cq_events(cq, 1);
  unarmed_.push_back(cq);
}

void CompletionQueues::throw_unpollable() {
  throw call_error("could not poll a completion queue", calls::kPollCq, EIO);
}

}  // namespace rdmascope::datapath
