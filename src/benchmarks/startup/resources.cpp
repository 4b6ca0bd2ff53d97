#include "benchmarks/startup/resources.h"

#include <climits>
#include <cstring>

#include "datapath/receive_queue.h"
#include "verbs/device.h"
#include "verbs/queue_pair.h"

namespace rdmascope::benchmarks::startup {

Resources::Resources(uint64_t bytes, uint32_t queue_depth, const Stop& stop)
    : stop_(stop), queue_depth_(queue_depth), buffer_(bytes, {}) {
  buffer_.prepare(stop);
}

void Resources::acquire(const std::string& device, Stopwatch& stopwatch) {
  stopwatch.time("list_devices", [&] {
    devices_ = verbs::own<verbs::DeviceList>(ibv_get_device_list(nullptr), "list the RDMA devices",
                                             "ibv_get_device_list");
  });
  stopwatch.time("open_device", [&] {
    context_ = verbs::own<verbs::Context>(ibv_open_device(&verbs::device_among(devices_, device)),
                                          "open the device", calls::kOpenDevice);
  });
  stopwatch.time("alloc_pd", [&] { pd_ = verbs::allocate_pd(*context_); });
  stopwatch.time("reg_mr", [&] { region_ = buffer_.register_on(*pd_, IBV_ACCESS_LOCAL_WRITE); });
  stopwatch.time("create_cq", [&] {
    completions_.emplace(
        *context_, INT_MAX,
        datapath::CompletionQueues::Demand{.entries_per_qp = 2 * uint64_t{queue_depth_}});
  });
}

verbs::Qp Resources::create_qp() const {
  return verbs::create_qp(
      *pd_,
      {.cq = &completions_->for_qp(0), .send_depth = queue_depth_, .receive_depth = queue_depth_});
}

void Resources::initialised(size_t /*slot*/, ibv_qp& qp) {
  qp_ = &qp;
  datapath::ReceiveQueue(qp_, nullptr, {.bytes = sizeof(TrialNumber), .slots = slots()}).post_all();
}

void Resources::prepare_send(TrialNumber number) {
  number = htobe64(number);
  std::memcpy(buffer_.data(), &number, sizeof number);
  sender_.emplace(*qp_, datapath::Sender::Shape{.size = sizeof number}, slots());
}

TrialNumber Resources::receive(Duration timeout) {
  await_completion(*completions_, "a receive", timeout, stop_);
  TrialNumber number = 0;
  std::memcpy(&number, buffer_.data(), sizeof number);
  return be64toh(number);
}

}  // namespace rdmascope::benchmarks::startup
