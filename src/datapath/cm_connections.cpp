#include "datapath/cm_connections.h"

#include <numeric>

#include "cm/faults.h"
#include "cm/policies.h"
#include "datapath/protocol.h"

namespace rdmascope::datapath {

ExistingQps::ExistingQps(std::vector<ibv_qp*> qps, Side side)
    : qps_(std::move(qps)), side_(side), index_of_slot_(qps_.size()), is_taken_(qps_.size()) {
  std::iota(index_of_slot_.begin(), index_of_slot_.end(), size_t{0});
}

std::string_view ExistingQps::private_data(size_t slot) {
  private_data_ = encode_index(static_cast<uint32_t>(index_of(slot)));
  return private_data_;
}

void ExistingQps::heard(size_t slot, const cm::Event& event) {
  if (side_ == Side::client) return;
  const uint32_t index = decode_index(event.private_data());
  if (index >= qps_.size() || is_taken_[index]) {
    throw protocol_error("a connection request names no free QP");
  }
  is_taken_[index] = true;
  index_of_slot_.at(slot) = index;
}

CmConnections::CmConnections(const RunEnd& end, size_t peer, std::vector<ibv_qp*> qps,
                             const cm::LinkSettings& settings)
    : count_(qps.size()), timeout_(settings.timeout), supplier_(std::move(qps), end.side) {
  const host::Address own = end.endpoint().cm_address();
  if (end.side == Side::client) {
    dialer_.emplace(own, hear_listener(end, peer), count_, settings, supplier_, end.stop);
    cm::dial_windowed(*dialer_, kDialWindow);
    cm::throw_first_fault(dialer_->recorder());
    return;
  }
  cm::RdmaAcceptor& acceptor =
      acceptor_.emplace(own, count_, kBacklog, settings, supplier_, end.stop);
  announce_listener(end, acceptor);
  const auto is_settled = [&] {
    return acceptor.counts().established == count_ || acceptor.counts().failed > 0;
  };
  // The client knows better why nothing comes, so it gets the time to say so.
  if (!acceptor.await_until(is_settled, 2 * settings.timeout + 1s)) {
    throw Error(cm::silence_fault(cm::Step::accept_to_established, settings.timeout, true));
  }
  cm::throw_first_fault(acceptor.recorder());
}

void CmConnections::hang_up() {
  if (dialer_) {
    cm::disconnect_all(*dialer_);
    cm::throw_first_fault(dialer_->recorder());
  }
  if (!acceptor_) return;
  const cm::Acceptor::Counts& counts = acceptor_->counts();
  acceptor_->await_until([&] { return counts.ended == count_; }, timeout_);
  cm::throw_first_fault(acceptor_->recorder());
}

}  // namespace rdmascope::datapath
