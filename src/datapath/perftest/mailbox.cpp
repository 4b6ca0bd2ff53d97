#include "datapath/perftest/mailbox.h"

#include <fmt/format.h>

#include "datapath/completion_fault.h"
#include "datapath/single_request.h"
#include "verbs/queue_pair.h"

namespace rdmascope::datapath::perftest {

ibv_qp* Mailbox::create(size_t /*slot*/, rdma_cm_id& id) {
  place_ = {fmt::format("{}:{}", ibv_get_device_name(id.verbs->device), id.port_num),
            host::Address::from(*rdma_get_local_addr(&id))};
  pd_ = verbs::allocate_pd(*id.verbs);
  region_.emplace(*pd_, (kReceives + 1) * kLongest, IBV_ACCESS_LOCAL_WRITE, stop_);
  completions_.emplace(*id.verbs, kReceives + 1,
                       CompletionQueues::Demand{.entries_per_qp = kReceives + 1, .sleeps = true});
  qp_ = verbs::create_qp(*pd_, {.cq = &completions_->for_qp(0), .receive_depth = kReceives});
  receives_.emplace(qp_.get(), nullptr,
                    ReceiveQueue::Shape{.depth = kReceives,
                                        .bytes = kLongest,
                                        .slots = region_->slots(0, kLongest),
                                        .keeps_data = true});
  return qp_.get();
}

void Mailbox::post(std::string_view message) {
  const Slots outgoing = region_->slots(uint64_t{kReceives} * kLongest, 0);
  const auto size = message.copy(reinterpret_cast<char*>(outgoing.first), kLongest);
  Sender sender(*qp_, {.size = static_cast<uint32_t>(size)}, outgoing);
  post_one(sender);
  is_sending_ = true;
}

void Mailbox::advance(Duration wait) {
  std::array<ibv_wc, 1> found{};
  for (const Deadline deadline = Deadline::after(wait); completions_->poll(found).empty();) {
    if (deadline.expired()) return;
    completions_->sleep(deadline, stop_);
  }
  const WorkId id{found[0].wr_id};
  if (found[0].status != IBV_WC_SUCCESS)
    throw Error(completion_fault(found[0], id.is_receive() ? "a receive" : "a SEND"));
  if (!id.is_receive()) {
    is_sending_ = false;
    return;
  }
  const std::byte* bytes = region_->slots(0, kLongest).at(id.slot());
  inbox_.emplace_back(reinterpret_cast<const char*>(bytes), found[0].byte_len);
  receives_->repost(id.slot());
}

}  // namespace rdmascope::datapath::perftest
