// The bare loops over the test device's instant mode. Prints the nanoseconds for each message,
// which for `ping` are the least between two readings of the clock around a round trip.
//
// usage: bare-traffic write|read|send|ping|answer DEPTH BATCH SIGNAL_EVERY MESSAGES

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "bare_loops.h"
#include "base/clock.h"
#include "datapath/region.h"
#include "ports/offer.h"
#include "verbs/device.h"
#include "verbs/queue_pair.h"

namespace {

using rdmascope::Clock;

uint64_t least_round_trip(ibv_qp* qp, ibv_send_wr request, int64_t messages) {
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_cq* const cq = qp->send_cq;
  ibv_send_wr* refused = nullptr;
  ibv_wc completion{};
  uint64_t least = UINT64_MAX;
  for (; messages > 0; --messages) {
    const uint64_t start = Clock::ticks();
    bare::check(ibv_post_send(qp, &request, &refused) == 0);
    while (ibv_poll_cq(cq, 1, &completion) == 0) continue;
    least = std::min(least, Clock::ticks() - start);
  }
  return Clock::to_nanoseconds(least);
}

void answer(ibv_qp* qp, ibv_send_wr request, ibv_recv_wr receive, int64_t messages) {
  ibv_send_wr* refused = nullptr;
  ibv_recv_wr* refused_receive = nullptr;
  bare::check(ibv_post_recv(qp, &receive, &refused_receive) == 0);
  bare::repost_for_ever(qp->recv_cq, messages, [&] {
    bare::check(ibv_post_send(qp, &request, &refused) == 0);
    bare::check(ibv_post_recv(qp, &receive, &refused_receive) == 0);
  });
}

}  // namespace

int main(int argc, char** argv) {
  namespace verbs = rdmascope::verbs;
  bare::check(argc == 6);
  Clock::calibrate();
  const std::string_view what = argv[1];
  const auto number = [&](int place) {
    return static_cast<uint32_t>(std::strtoul(argv[place], nullptr, 10));
  };
  const bare::Queue queue{number(2), number(3), number(4)};
  const uint32_t messages = number(5);

  const rdmascope::Stop stop(rdmascope::Interrupt::never());
  const verbs::Device device(rdmascope::find_endpoint({}).port.device);
  const verbs::Pd pd = verbs::allocate_pd(device.context());
  const rdmascope::datapath::Region region(*pd, 8, IBV_ACCESS_LOCAL_WRITE, stop);
  const verbs::Cq cq = verbs::create_cq(device.context(), 2 * queue.depth);
  const verbs::Qp qp = verbs::create_qp(
      *pd, {.cq = cq.get(), .send_depth = queue.depth, .receive_depth = queue.depth});
  ibv_sge range{region.slots(0, 0).address(0), 8, region.slots(0, 0).key};
  const ibv_recv_wr receive{.sg_list = &range, .num_sge = 1};
  const ibv_send_wr request{.sg_list = &range,
                            .num_sge = 1,
                            .opcode = what == "write"                    ? IBV_WR_RDMA_WRITE
                                      : what == "read" || what == "ping" ? IBV_WR_RDMA_READ
                                                                         : IBV_WR_SEND};
  if (what == "ping")
    return std::printf("%lu\n", least_round_trip(qp.get(), request, messages)) < 0 ? 1 : 0;
  const uint64_t start = Clock::now();
  if (what == "answer") {
    answer(qp.get(), request, receive, messages);
  } else {
    bare::send(qp.get(), request, queue, messages);
  }
  std::printf("%f\n", static_cast<double>(Clock::now() - start) / messages);
}
