#include "benchmarks/startup/equipment.h"

#include <sched.h>

#include <cstring>

#include "verbs/completion_fault.h"
#include "verbs/device.h"
#include "verbs/memory_region.h"
#include "verbs/queue_pair.h"

namespace rdmascope::benchmarks::startup {

Equipment::Equipment(uint64_t bytes, uint32_t queue_depth, const Stop& stop)
    : stop_(stop), queue_depth_(queue_depth), buffer_(bytes, {}) {
  buffer_.prepare(stop);
}

void Equipment::acquire(const std::string& device, Stopwatch& stopwatch) {
  stopwatch.time("list_devices", [&] {
    devices_ = verbs::own<verbs::DeviceList>(ibv_get_device_list(nullptr), "list the RDMA devices",
                                             "ibv_get_device_list");
  });
  stopwatch.time("open_device", [&] {
    context_ = verbs::own<verbs::Context>(ibv_open_device(&verbs::device_among(devices_, device)),
                                          "open the device", calls::kOpenDevice);
  });
  stopwatch.time("alloc_pd", [&] { pd_ = verbs::allocate_pd(*context_); });
  stopwatch.time("reg_mr", [&] {
    region_ = verbs::register_memory(*pd_, buffer_.bytes(), IBV_ACCESS_LOCAL_WRITE);
  });
  stopwatch.time("create_cq",
                 [&] { cq_ = verbs::create_cq(*context_, static_cast<int>(2 * queue_depth_)); });
}

verbs::Qp Equipment::create_qp() const {
  return verbs::create_qp(
      *pd_, {.cq = cq_.get(), .send_depth = queue_depth_, .receive_depth = queue_depth_});
}

ibv_sge Equipment::range() const {
  return {reinterpret_cast<uintptr_t>(buffer_.data()), sizeof(Greeting), region_->lkey};
}

void Equipment::initialised(size_t /*slot*/, ibv_qp& qp) {
  ibv_sge target = range();
  ibv_recv_wr request{.sg_list = &target, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  verbs::require(ibv_post_recv(&qp, &request, &refused), "post a receive", "ibv_post_recv");
}

void Equipment::send(ibv_qp& qp, Greeting greeting, Duration timeout) const {
  greeting = htobe64(greeting);
  std::memcpy(buffer_.data(), &greeting, sizeof greeting);
  ibv_sge source = range();
  ibv_send_wr request{
      .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  ibv_send_wr* refused = nullptr;
  verbs::require(ibv_post_send(&qp, &request, &refused), "post the first message", "ibv_post_send");
  await_completion("a SEND", timeout);
}

Greeting Equipment::receive(Duration timeout) const {
  await_completion("a receive", timeout);
  Greeting greeting = 0;
  std::memcpy(&greeting, buffer_.data(), sizeof greeting);
  return be64toh(greeting);
}

void Equipment::await_completion(const char* work, Duration timeout) const {
  const Deadline deadline = Deadline::after(timeout);
  ibv_wc completion{};
  for (int polled = 0; (polled = ibv_poll_cq(cq_.get(), 1, &completion)) != 1;) {
    if (polled < 0) throw call_error("could not poll a completion queue", calls::kPollCq, EIO);
    stop_.check();
    if (deadline.expired()) throw Error(verbs::silence_fault("completion", timeout));
    sched_yield();  // A software device may need this CPU to do the work.
  }
  if (completion.status != IBV_WC_SUCCESS) throw Error(verbs::completion_fault(completion, work));
}

}  // namespace rdmascope::benchmarks::startup
