#include "doctor/probe.h"

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "verbs/completion_fault.h"
#include "verbs/memory_region.h"
#include "verbs/queue_pair.h"

namespace rdmascope::doctor {

Probe::Probe(const verbs::Endpoint& endpoint, bool is_target)
    : endpoint_(endpoint),
      address_(verbs::PortAddress::of(endpoint)),
      remote_access_(is_target ? IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ : 0),
      device_(endpoint.port.device),
      pd_(verbs::allocate_pd(device_.context())),
      region_(verbs::register_memory(*pd_, buffer_, IBV_ACCESS_LOCAL_WRITE | remote_access_)),
      completions_(device_.context(), static_cast<uint64_t>(device_.limits().max_cqe),
                   {.entries_per_qp = 2, .sleeps = true}),
      qp_(verbs::create_qp(*pd_, {.cq = &completions_.for_qp(0)})) {}

Json Probe::describe() const {
  const bool is_target = remote_access_ != 0;
  return {{"port", address_.to_json()},
          {"qp", qp_->qp_num},
          {"buffer", is_target ? reinterpret_cast<uintptr_t>(buffer_.data()) : 0},
          {"key", is_target ? region_->rkey : 0}};
}

void Probe::join(const Json& remote, const verbs::PathOptions& path) {
  const verbs::Route route(endpoint_, address_, verbs::PortAddress::from_json(remote.at("port")),
                           path);
  route.join(*qp_, remote.at("qp"), remote_access_);
  remote_buffer_ = remote.at("buffer");
  remote_key_ = remote.at("key");
}

Duration Probe::echo(size_t bytes, Duration patience, const Stop& stop) {
  for (size_t index = 0; index < bytes; ++index)
    buffer_[index] = static_cast<std::byte>(index % 251 + 1);
  const uint64_t start = Clock::now();
  transfer(IBV_WR_RDMA_WRITE, 0, bytes, patience, stop);
  transfer(IBV_WR_RDMA_READ, kLargestMessage, bytes, patience, stop);
  const Duration taken(Clock::now() - start);
  if (!std::equal(buffer_.data(), buffer_.data() + bytes, buffer_.data() + kLargestMessage)) {
    throw Error(
        {.message = "a message came back changed",
         .cause = "an adapter, its driver or the memory damages data",
         .remedy =
             "read dmesg on both hosts, and try other ports; rdmascope check shows how often"});
  }
  return taken;
}

void Probe::transfer(ibv_wr_opcode opcode, size_t offset, size_t bytes, Duration patience,
                     const Stop& stop) {
  ibv_sge range{.addr = reinterpret_cast<uintptr_t>(buffer_.data() + offset),
                .length = static_cast<uint32_t>(bytes),
                .lkey = region_->lkey};
  ibv_send_wr request{
      .sg_list = &range, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {.remote_addr = remote_buffer_, .rkey = remote_key_};
  ibv_send_wr* refused = nullptr;
  verbs::require(ibv_post_send(qp_.get(), &request, &refused), "post a request", "ibv_post_send");

  const Deadline deadline = Deadline::after(patience);
  std::array<ibv_wc, 1> completion{};
  while (completions_.poll(completion).empty()) {
    if (deadline.expired()) throw Error(verbs::silence_fault("completion", patience));
    completions_.sleep(deadline, stop);
  }
  if (completion[0].status != IBV_WC_SUCCESS) {
    throw Error(
        verbs::completion_fault(completion[0], opcode == IBV_WR_RDMA_READ ? "a READ" : "a WRITE"));
  }
}

}  // namespace rdmascope::doctor
