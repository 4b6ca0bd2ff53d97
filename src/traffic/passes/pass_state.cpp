#include "traffic/passes/pass_state.h"

#include "traffic/protocol.h"

namespace rdmascope::traffic {

void PassState::finish_sending() {
  if (senders_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  for (size_t peer = 0; peer < session_.peers().size(); ++peer) {
    std::vector<uint64_t> sent(plan_.qps);
    for (size_t index = 0; index < sent.size(); ++index) {
      sent[index] = fabric_.lane(peer, index).completed;
    }
    session_.channel(peer).send("sent", {{"messages", sent}});
  }
}

void PassState::hear_peer() {
  const Json heard = session_.channel().receive("sent", session_.stop());
  sent_by_peer_ = read_numbers(heard.at("messages"), plan_.qps);
  for (size_t index = 0; index < sent_by_peer_.size(); ++index) {
    if (sent_by_peer_[index] > pass_.share(index, plan_.qps)) {
      throw protocol_error("it claims more messages than the pass holds");
    }
  }
  peer_has_finished_.store(true, std::memory_order_release);
}

}  // namespace rdmascope::traffic
