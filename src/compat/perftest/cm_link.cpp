#include "compat/perftest/cm_link.h"

#include <fmt/format.h>

#include "cm/policies.h"
#include "compat/perftest/channel.h"
#include "datapath/route.h"

namespace rdmascope::compat::perftest {

CmLink::CmLink(const Test& test, size_t count, cm::LinkSettings settings, cm::QpSupplier& supplier,
               const Stop& stop)
    : test_(test), count_(count), settings_(settings), supplier_(supplier), stop_(stop) {
  settings_.min_rnr_timer = datapath::kNotReadyTimer;
  settings_.timeout = test.timeout;
  settings_.server_hangs_up = true;
}

void CmLink::dial(const CmAddresses& route) {
  const Deadline deadline = Deadline::after(test_.timeout);
  while (true) {
    cm::Dialer& dialer =
        dialer_.emplace(route.source, route.destination, count_, settings_, supplier_, stop_);
    for (size_t slot = 0; slot < count_ && dialer.failed() == 0; ++slot) {
      dialer.open(slot);
      for (cm::run_on(dialer, slot); dialer.pending() > 0; cm::run_on(dialer, slot)) dialer.await();
    }
    if (dialer.completed() > 0 || !found_no_listener(dialer.recorder())) break;
    if (deadline.expired()) throw no_server_error(test_, dialer.recorder().faults().front());
    stop_.sleep_until(Deadline::after(50ms));
  }
  if (found_no_listener(dialer_->recorder())) {
    throw Error(other_count_fault(
        fmt::format("only {} of {} QPs were accepted", dialer_->completed(), count_), false, "-q"));
  }
  cm::throw_first_fault(dialer_->recorder());
}

void CmLink::listen(const host::Address& address) {
  acceptor_.emplace(address.with_port(test_.port), count_, kOldBacklog, settings_, supplier_,
                    stop_);
}

void CmLink::accept(bool is_first) {
  const cm::Acceptor::Counts& counts = acceptor_->counts();
  while (is_first && counts.requested == 0) acceptor_->await();
  acceptor_->await_until([&] { return counts.established >= count_ || counts.failed > 0; },
                         test_.timeout);
  acceptor_->expire_requests();
  acceptor_->stop_listening();
  if (counts.established >= count_ && is_first) return;
  if (counts.requested > count_) {
    throw Error(other_count_fault(fmt::format("more than {} QPs came", count_), true, "-q"));
  }
  cm::throw_first_fault(acceptor_->recorder());
  if (counts.established >= count_) return;
  throw Error(other_count_fault(fmt::format("only {} of {} QPs came", counts.established, count_),
                                false, "-q"));
}

bool CmLink::has_ended() {
  if (acceptor_) {
    while (acceptor_->await(0ns)) continue;
    return acceptor_->counts().ended == count_;
  }
  while (dialer_->await(0ns)) continue;
  return dialer_->count(cm::SlotState::established) == 0;
}

void CmLink::hang_up() {
  if (settings_.port_space == RDMA_PS_UDP) return;
  if (acceptor_) acceptor_->disconnect_all();
  const Deadline deadline = Deadline::after(std::min<Duration>(test_.timeout, 2s));
  while (!has_ended() && !deadline.expired()) stop_.sleep_until(Deadline::after(2ms));
}

}  // namespace rdmascope::compat::perftest
